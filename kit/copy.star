def copy(axes):
    output("y", input("x"))
