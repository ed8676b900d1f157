from tests.classroom.sets import Wrong

WRONG = {
    "read_view": [
        Wrong("offset + ", "", says="not at 0"),
        Wrong("(down, across)", "(across, down)", says="first stride"),
        Wrong(
            "= shape, strides",
            "= shape, strides; return numpy_view(memory, shape, strides, offset)",
            status="refused",
        ),
    ],
    "broadcast_shape": [
        Wrong(
            "(1,) * (count - len(shape)) + shape",
            "shape + (1,) * (count - len(shape))",
            says="right ends",
        ),
        Wrong("n if m == 1 else m", "max(m, n)", says="even if that is smaller"),
        Wrong("m != n and 1 not in (m, n)", "False", says="mismatch"),
        Wrong("tuple(result)", "np.broadcast_shapes(a, b)", status="refused"),
        Wrong("tuple(result)", "(np.zeros(a) + np.zeros(b)).shape", status="refused"),
    ],
    "permute_backward": [
        Wrong("g.transpose(inverse)", "g.transpose(order)", says="a second time"),
        Wrong(
            "g.transpose(inverse)", "g.reshape([g.shape[k] for k in inverse])", says="reading order"
        ),
        Wrong("g.transpose(inverse)", "mg.grad(mg.sum)(mg.tensor(g))", status="refused"),
    ],
    "unbroadcast": [
        Wrong("g.sum(added)", "g.mean(added)", says="Do not average"),
        Wrong("g.sum(added)", "g.sum(tuple(range(len(shape), g.ndim)))", says="on the left"),
        Wrong(", keepdims=True", "", says="keepdims"),
        Wrong("g.sum(stretched, keepdims=True)", "g", says="broadcast is not summed"),
        Wrong("g.sum(added)", "linear.unbroadcast(mg.tensor(g), shape).numpy()", status="refused"),
    ],
    "distances_backward": [
        Wrong("dB = 2", "dB = -2", says="B is subtracted"),
        Wrong("return dA, dB", "return dA / 2, dB / 2", says="same factor"),
        Wrong("    dA = 2", "    G = np.ones_like(G)\n    dA = 2", says="upstream gradient"),
        Wrong("return dA, dB", "return mg.grad(mg.sum)(mg.tensor(A))", status="refused"),
    ],
}
