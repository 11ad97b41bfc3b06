def gated_rms_norm(axes, eps = 1e-6):
    x = input("x")
    gate = input("gate")
    w = input("w", along = axes)
    output("y", x * rsqrt(mean(x * x, axes) + eps) * w * gate * sigmoid(gate))

def quantize_rows(axes):
    x = input("x")
    scale = maximum(amax(abs(x), axes), 1e-12) / 127
    output("q", x / scale, "i8")
    output("scale", scale, "f32")
