# The built-in ops. Each is named op_NAME, so that sum and the like do not hide
# the functions that they are made of.

def op_sum(axes):
    output("y", sum(input("x"), axes))

def op_mean(axes):
    output("y", mean(input("x"), axes))

def op_prod(axes):
    output("y", prod(input("x", values = (0.99, 1.01)), axes))

def op_max(axes):
    output("y", amax(input("x"), axes))

def op_min(axes):
    output("y", amin(input("x"), axes))

def op_abs_max(axes):
    output("y", amax(abs(input("x")), axes))

def op_sum_squares(axes):
    x = input("x")
    output("y", sum(x * x, axes))

def op_var(axes, correction = 1):
    output("y", var(input("x"), axes, correction))

def op_argmax(axes):
    output("y", argmax(input("x"), axes))

def op_argmin(axes):
    output("y", argmin(input("x"), axes))

def op_logsumexp(axes):
    x = input("x")
    top = amax(x, axes)
    output("y", where(eq(abs(top), float("inf")), top, log(sum(exp(x - top), axes)) + top))

def op_softmax(axes):
    x = input("x")
    e = exp(x - amax(x, axes))
    output("y", e / sum(e, axes))

def shifted_and_log_sum(x, axes):
    # Kept apart: adding the maximum back would round away the logarithm.
    shifted = x - amax(x, axes)
    return shifted, log(sum(exp(shifted), axes))

def op_log_softmax(axes):
    shifted, log_sum = shifted_and_log_sum(input("x"), axes)
    output("y", shifted - log_sum)

def op_softmax_bwd(axes):
    y, dy = input("y"), input("dy")
    output("dx", y * (dy - sum(y * dy, axes)))

def rms_scaled(x, axes, eps):
    return x * rsqrt(mean(x * x, axes) + eps) * input("w", along = axes)

def op_rms_norm(axes, eps = 1e-6):
    output("y", rms_scaled(input("x"), axes, eps))

def op_add_rms_norm(axes, eps = 1e-6):
    total = cast(input("x") + input("residual"), DTYPE)
    output("y", rms_scaled(total, axes, eps))
    output("sum", total)

def op_rms_norm_bwd(axes, eps = 1e-6):
    x, w, dy = input("x"), input("w", along = axes), input("dy")
    rstd = rsqrt(mean(x * x, axes) + eps)
    pulled = dy * w
    output("dx", (pulled + x * (-mean(pulled * x, axes) * rstd * rstd)) * rstd)
    output("dw", sum(dy * x * rstd, other(axes)))

def statistics():
    return "f64" if DTYPE == "f64" else "f32"

def normalize(axes, affine_axes, eps):
    x = input("x")
    w, b = input("w", along = affine_axes), input("b", along = affine_axes)
    centre = mean(x, axes)
    rstd = rsqrt(var(x, axes, correction = 0) + eps)
    output("y", (x - centre) * rstd * w + b)
    output("mean", centre, statistics())
    output("rstd", rstd, statistics())

def op_layer_norm(axes, eps = 1e-5):
    normalize(axes, axes, eps)

def op_layer_norm_bwd(axes):
    x, w, dy = input("x"), input("w", along = axes), input("dy")
    centre = input("mean", along = other(axes), dtype = statistics())
    rstd = input("rstd", along = other(axes), dtype = statistics())
    normal = (x - centre) * rstd
    pulled = dy * w
    output("dx", (pulled - mean(pulled, axes) + normal * -mean(pulled * normal, axes)) * rstd)
    output("dw", sum(dy * normal, other(axes)))
    output("db", sum(dy, other(axes)))

def op_batch_norm(axes, eps = 1e-5):
    normalize(axes, other(axes), eps)

def op_group_norm(axes, eps = 1e-5):
    kept = other(axes)
    if not kept or kept[-1] + 1 not in axes:
        fail("group_norm needs a kept axis (the groups) with a reduced axis (their channels) after it")
    normalize(axes, (kept[-1], kept[-1] + 1), eps)

def classes(axes):
    # Gives the mask of each row's target class, and a function that applies
    # the rule for a target that is no class.
    if len(axes) != 1:
        fail("cross entropy reduces one axis, the classes")
    target = input("target", along = other(axes), dtype = "i64")
    valid = ge(target, 0) & lt(target, extent(axes[0]))
    otherwise = where(eq(target, -100), 0.0, float("nan"))
    return eq(iota(axes[0]), target), lambda value: where(valid, value, otherwise)

def op_cross_entropy(axes):
    x = input("x")
    _, log_sum = shifted_and_log_sum(x, axes)
    chosen, if_valid = classes(axes)
    output("loss", if_valid(log_sum - (sum(where(chosen, x, 0), axes) - amax(x, axes))), "f32")

def op_cross_entropy_bwd(axes):
    x = input("x")
    chosen, if_valid = classes(axes)
    dloss = input("dloss", along = other(axes), dtype = "f32")
    e = exp(x - amax(x, axes))
    output("dx", if_valid((e / sum(e, axes) - where(chosen, 1, 0)) * dloss))
