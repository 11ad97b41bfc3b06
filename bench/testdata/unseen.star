# Fusions that the compiler and the default rule were not shaped on.

def masked_softmax(axes, scale = 0.125):
    x = input("x")
    m = input("mask", dtype = "bool")
    z = where(m, x * scale, -1e30)
    e = exp(z - amax(z, axes))
    output("y", e / sum(e, axes))

def causal_softmax(axes):
    x = input("x")
    z = where(le(iota(-1), iota(-2)), x, -float("inf"))
    e = exp(z - amax(z, axes))
    output("y", e / sum(e, axes))

def rms_fp8(axes, eps = 1e-6):
    x = input("x")
    w = input("w", along = axes)
    y = x * rsqrt(mean(x * x, axes) + eps) * w
    s = maximum(amax(abs(y), axes), 1e-12) / 448.0
    output("q", y / s, dtype = "f8e4m3")
    output("scale", s, dtype = "f32")

def int8_quant(axes):
    x = input("x")
    lo, hi = amin(x, axes), amax(x, axes)
    s = maximum(hi - lo, 1e-6) / 255.0
    output("q", round((x - lo) / s), dtype = "u8")
    output("scale", s, dtype = "f32")
    output("zero", lo, dtype = "f32")

def swiglu_i8(axes):
    g, u = input("g"), input("u")
    y = g * sigmoid(g) * u
    s = maximum(amax(abs(y), axes), 1e-6) / 127.0
    output("q", round(y / s), dtype = "i8")
    output("scale", s, dtype = "f32")

def masked_mean(axes):
    x = input("x")
    m = input("mask", along = (0, 1), dtype = "bool")
    output("y", sum(where(m, x, 0.0), axes) / maximum(sum(where(m, 1.0, 0.0), axes), 1.0))

def cosine(axes, eps = 1e-8):
    a, b = input("a"), input("b")
    output("y", sum(a * b, axes) * rsqrt(sum(a * a, axes) * sum(b * b, axes) + eps), dtype = "f32")

def kl(axes):
    a, b = input("a"), input("b")
    la = a - amax(a, axes)
    la = la - log(sum(exp(la), axes))
    lb = b - amax(b, axes)
    lb = lb - log(sum(exp(lb), axes))
    output("y", sum(exp(la) * (la - lb), axes), dtype = "f32")

def dequant_sum(axes):
    q = input("q", dtype = "i8")
    s = input("s", along = other(axes), dtype = "f32")
    output("y", sum(q * s, axes))

def double_centre(axes):
    x = input("x")
    output("y", x - mean(x, axes) - mean(x, other(axes)) + mean(x, axes + other(axes)))

def count_above(axes, t = 0.5):
    x = input("x")
    output("n", sum(where(gt(x, t), 1, 0), axes))
    output("at", argmax(x, axes))
