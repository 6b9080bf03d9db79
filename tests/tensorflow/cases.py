"""Arguments for each operator that has a kernel: ordinary, broadcast and empty ones."""

import itertools

import numpy as np
import tensorflow as tf

CASES = {}


class Variable:
    """Stands for a variable with this value on the device under test."""

    def __init__(self, value):
        self.value = value


class Tensors:
    """Seeded arrays of one dtype. `rounding` is a coarser dtype, whose values they keep to."""

    def __init__(self, dtype, rounding=None):
        self.dtype, self.rounding = dtype, rounding or dtype
        self.random = np.random.default_rng(0)

    def __call__(self, *shape, low=-3, high=3):
        if self.dtype.is_unsigned or self.dtype.is_bool:
            low = max(low, 0)
        values = self.random.uniform(low, high, shape)
        if self.dtype.is_complex:
            values = values + 1j * self.random.uniform(low, high, shape)
        if self.dtype.is_integer or self.dtype.is_bool:
            values = np.ceil(values * 5) % 2 if self.dtype.is_bool else np.ceil(values * 5)
        return self.of(values)

    def of(self, values):
        return np.asarray(values).astype(self.rounding.as_numpy_dtype).astype(self.dtype.as_numpy_dtype)

    def positive(self, *shape):
        return self(*shape, low=0.5)

    def edges(self):
        if self.dtype.is_floating:
            return self.of([0, -0.0, 1, -1, 0.5, 2.5, 6, 50, -50, np.inf, -np.inf, np.nan])
        return self.of([0, 1, 1, 7])

    def mask(self, *shape):
        return np.asarray(self.random.random(shape) < 0.5)


def i32(*values):
    return np.array(values, np.int32)


def call(*inputs, **attributes):
    return inputs, attributes


def cases(names):
    def register(function):
        CASES.update(dict.fromkeys(names.split(), function))

    return register


SHAPES = [(3, 37), (), (0, 4)]
PAIRS = [((5, 9), (5, 9)), ((4, 1, 3), (5, 1)), ((), (7,)), ((6,), ()), ((0, 3), (1, 3)), ((2, 1), (0,))]


@cases(
    "Abs Neg Sign Square Exp Expm1 Sin Cos Atan Sinh Cosh Tanh Asinh Erf Erfc Floor Ceil Round Rint "
    "IsNan IsInf IsFinite Relu Relu6 Elu Selu Softplus Softsign Sigmoid LeakyRelu Invert "
    "ZerosLike OnesLike Snapshot DeepCopy"
)
def _(t):
    return [*(call(t(*shape)) for shape in SHAPES), call(t.edges())]


@cases("Sqrt Rsqrt Reciprocal Inv Log Log1p Lgamma")
def _(t):
    return [*(call(t.positive(*shape)) for shape in SHAPES), call(t.of([0, -1, np.inf, np.nan]))]


@cases("Tan Asin Acos Atanh")
def _(t):
    return [call(t(*shape, low=-0.9, high=0.9)) for shape in SHAPES]


@cases("Acosh")
def _(t):
    return [call(t(*shape, low=1)) for shape in SHAPES]


@cases("LogicalNot Where")
def _(t):
    return [call(t.mask(*shape)) for shape in [(3, 37), (0, 4), (2, 300, 3)]]


@cases("LogicalAnd LogicalOr")
def _(t):
    return [call(t.mask(*a), t.mask(*b)) for a, b in PAIRS]


@cases(
    "Add AddV2 Sub Mul SquaredDifference Less LessEqual Greater GreaterEqual BitwiseAnd BitwiseOr BitwiseXor"
)
def _(t):
    return [*(call(t(*a), t(*b)) for a, b in PAIRS), call(t.edges()[:, None], t.edges())]


@cases("Maximum Minimum Atan2")
def _(t):
    return [call(t(*a), t(*b)) for a, b in PAIRS]


@cases("Equal NotEqual")
def _(t):
    unlike = call(t(2), t(3), incompatible_shape_error=False)
    return [*(call(t(*a), t(*b)) for a, b in PAIRS), call(t.edges()[:, None], t.edges()), unlike]


@cases("Div RealDiv TruncateDiv FloorDiv FloorMod Mod TruncateMod")
def _(t):
    return [call(t(*a), t.of(sign * t.positive(*b))) for a, b in PAIRS for sign in (1, -1)]


@cases("DivNoNan MulNoNan")
def _(t):
    return [*(call(t(*a), t.positive(*b)) for a, b in PAIRS), call(t.edges(), t.of(0))]


@cases("Xdivy Xlogy Xlog1py")
def _(t):
    return [*(call(t(*a), t.positive(*b)) for a, b in PAIRS), call(t.of(0), t.of([0, -1, 2, np.inf]))]


@cases("Pow")
def _(t):
    return [*(call(t.positive(*a), t(*b)) for a, b in PAIRS), call(t(9), t.of(2)), call(t(9), t.of(3))]


@cases(
    "SqrtGrad RsqrtGrad ReciprocalGrad InvGrad SigmoidGrad TanhGrad ReluGrad LeakyReluGrad EluGrad SeluGrad "
    "SoftplusGrad SoftsignGrad"
)
def _(t):
    return [call(t(*shape), t(*shape)) for shape in SHAPES]


@cases("Relu6Grad")
def _(t):
    return [*(call(t(*shape), t(*shape, high=9)) for shape in SHAPES), call(t(2), t.of([0, 6]))]


@cases("Select")
def _(t):
    shapes = [((4, 3), (4, 3)), ((4,), (4, 3, 2)), ((), (5,)), ((0,), (0, 2))]
    return [call(t.mask(*condition), t(*shape), t(*shape)) for condition, shape in shapes]


@cases("SelectV2")
def _(t):
    return [call(t.mask(*a), t(*b), t(*other)) for a, b in PAIRS for other in (a, ())]


@cases("ClipByValue")
def _(t):
    return [call(t(*s), t(*limit, high=0), t.positive(*limit)) for s in SHAPES for limit in (s, ())]


@cases("AddN")
def _(t):
    return [call([t(*shape) for _ in range(count)]) for shape in SHAPES for count in (1, 2, 3, 6)]


@cases("BiasAdd")
def _(t):
    last = [call(t(*shape), t(shape[-1])) for shape in [(4, 5), (2, 3, 4, 8), (0, 3)]]
    return [*last, call(t(2, 3, 4, 5), t(3), data_format="NCHW")]


@cases("BiasAddGrad")
def _(t):
    return [call(t(4, 5)), call(t(2, 3, 4, 8)), call(t(0, 3)), call(t(2, 3, 4, 5), data_format="NCHW")]


AXES = [((3, 4, 5), [1]), ((3, 4, 5), [0, -1]), ((3, 4), []), ((), []), ((0, 3), [0]), ((0, 3), [1])]


@cases("Sum Mean Max Min EuclideanNorm")
def _(t):
    # Over no axes the CPU's EuclideanNorm gives its input back, even if that is negative.
    return [
        call(t(*shape) if axes else t.positive(*shape), i32(*axes), keep_dims=keep)
        for shape, axes in AXES
        for keep in (False, True)
    ]


@cases("Prod")
def _(t):
    return [call(t(*shape, low=-0.5, high=1), i32(*axes)) for shape, axes in AXES]


@cases("All Any")
def _(t):
    return [call(t.mask(*shape), i32(*axes)) for shape, axes in AXES]


@cases("ArgMax ArgMin")
def _(t):
    ordinary = [
        call(t(4, 7, 3), axis, output_type=out) for axis in (0, 1, -1) for out in (tf.int32, tf.int64)
    ]
    return [*ordinary, call(t(0, 3), 1), call(t.of([1, 1, 1]), 0)]


@cases("L2Loss")
def _(t):
    return [call(t(*shape)) for shape in SHAPES]


@cases("Cumsum Cumprod")
def _(t):
    return [
        call(t(*shape, low=-0.5, high=1), axis, exclusive=exclusive, reverse=reverse)
        for shape, axis in [((3, 6), 1), ((4, 2), -2), ((1, 2), 0), ((0, 2), 0)]
        for exclusive, reverse in itertools.product((False, True), repeat=2)
    ]


@cases("TopKV2")
def _(t):
    return [call(t(3, 20), 4), call(t(5), 5), call(t(2, 3), 0), call(t(0, 3), 2)]


def flipped(array, flips):
    return np.swapaxes(array, -1, -2) if flips else array


FLIPS = list(itertools.product((False, True), repeat=2))


@cases("MatMul")
def _(t):
    return [
        call(flipped(t(m, k), a), flipped(t(k, n), b), transpose_a=a, transpose_b=b)
        for m, k, n in [(5, 7, 3), (0, 2, 3), (2, 0, 3), (1, 4, 1)]
        for a, b in FLIPS
    ]


@cases("BatchMatMul")
def _(t):
    return [
        call(flipped(t(2, 3, 4, 5), a), flipped(t(2, 3, 5, 2), b), adj_x=a, adj_y=b) for a, b in FLIPS
    ] + [call(t(0, 2, 3), t(0, 3, 2))]


@cases("BatchMatMulV2")
def _(t):
    batches = [((2, 3), (2, 3)), ((2, 1), (3,)), ((), (2,)), ((4,), ()), ((1,), (1,)), ((0,), (1,))]
    return [
        call(t(*a, 4, 5), flipped(t(*b, 5, 3), flips), adj_y=flips)
        for a, b in batches
        for flips in (False, True)
    ]


@cases("Einsum")
def _(t):
    sizes = {"a": (2,), "b": (3,), "c": (4,), "d": (5,), "e": (2,), "z": (0,), "1": (3, 1), "2": (2,)}
    equations = (
        "abc,cde->abde aecd,abcd->acbe acbe,aecd->abcd ab,cd->ac a,a-> ab,ab->ab aa->a ab->ba abc->b a->aa "
        "aab,bc->cac 1ab,2bc->1ac a1,a->1 az,zb->ab zb,bc->zc"
    )
    return [
        call(
            [t(*sum((sizes[label] for label in term), ())) for term in equation.split("->")[0].split(",")],
            equation=equation.replace("1", "...").replace("2", "..."),
        )
        for equation in equations.split()
    ]


def convolutions(kind):
    """Shapes of the input and the filter, and the attributes."""
    if kind == "Conv3D":
        return [
            ((2, 4, 5, 6, 3), (2, 3, 2, 3, 4), {"strides": [1, 1, 2, 2, 1], "padding": "SAME"}),
            ((1, 4, 4, 4, 2), (3, 3, 3, 2, 2), {"strides": [1] * 5, "padding": "VALID"}),
            ((0, 4, 4, 4, 2), (3, 3, 3, 2, 2), {"strides": [1] * 5, "padding": "VALID"}),
        ]
    out = 2 if kind.startswith("Depthwise") else 8
    one, two = {"strides": [1] * 4}, {"strides": [1, 2, 2, 1]}
    return [
        ((2, 8, 7, 4), (3, 3, 4, out), {**one, "padding": "SAME"}),
        ((2, 8, 8, 4), (3, 3, 4, out // 2), {**two, "padding": "SAME"}),
        ((2, 6, 5, 3), (2, 4, 3, out), {**one, "padding": "SAME"}),
        ((2, 8, 7, 4), (1, 1, 4, out), {**two, "padding": "VALID"}),
        ((1, 9, 8, 3), (3, 2, 3, 1), {**two, "padding": "VALID"}),
        (
            (1, 6, 6, 3),
            (3, 3, 3, out),
            {**one, "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 0, 1, 0, 0]},
        ),
        ((0, 5, 5, 3), (3, 3, 3, out), {**one, "padding": "SAME"}),
    ]


def output_shape(name, *inputs, **attributes):
    with tf.device("CPU"):
        return forward(name, [np.zeros(shape, np.float32) for shape in inputs], attributes).shape


def forward(name, inputs, attributes):
    return getattr(tf.raw_ops, name).__wrapped__(*inputs, **attributes)


def add_convolution(name, suffix=""):
    def each(arguments):
        return lambda t: [
            call(*arguments(t, x, w, t(*output_shape(name, x, w, **options))), **options)
            for x, w, options in convolutions(name)
        ]

    CASES[name] = each(lambda t, x, w, gradient: (t(*x), t(*w)))
    CASES[f"{name}BackpropInput{suffix}"] = each(lambda t, x, w, gradient: (i32(*x), t(*w), gradient))
    CASES[f"{name}BackpropFilter{suffix}"] = each(lambda t, x, w, gradient: (t(*x), i32(*w), gradient))


add_convolution("Conv2D")
add_convolution("Conv3D", "V2")
add_convolution("DepthwiseConv2dNative")
# For an empty batch the CPU leaves this result unwritten, so that case has a test of its own.
with_empty_batch = CASES["DepthwiseConv2dNativeBackpropFilter"]
CASES["DepthwiseConv2dNativeBackpropFilter"] = lambda t: with_empty_batch(t)[:-1]


def add_pooling(name, space):
    def each(arguments):
        def build(t):
            for batch, size, window, stride, padding in [
                (2, 7, 3, 2, "SAME"),
                (2, 6, 3, 2, "SAME"),
                (1, 5, 2, 1, "SAME"),
                (2, 7, 2, 2, "VALID"),
                (0, 4, 2, 2, "VALID"),
            ]:
                shape = (batch, *[size] * space, 3)
                # No two in a window are equal, so that a maximum has one place.
                block = t.random.permutation(81).reshape(1, *[3] * 3, 3)[(slice(None), *[0] * (3 - space))]
                x = t.of(np.tile(block / 16, (2, *[3] * space, 1))[tuple(map(slice, shape))])
                options = {
                    "ksize": [1, *[window] * space, 1],
                    "strides": [1, *[stride] * space, 1],
                    "padding": padding,
                }
                with tf.device("CPU"):
                    y = t.of(forward(name, [x.astype(np.float32)], options).numpy())
                yield call(*arguments(x, y, t(*y.shape)), **options)

        return build

    CASES[name] = each(lambda x, y, gradient: (x,))
    CASES[f"{name}Grad"] = each(
        lambda x, y, gradient: (x, y, gradient) if "Max" in name else (i32(*x.shape), gradient)
    )


add_pooling("MaxPool", 2)
add_pooling("AvgPool", 2)
add_pooling("MaxPool3D", 3)
add_pooling("AvgPool3D", 3)
CASES["MaxPoolV2"], CASES["MaxPoolGradV2"] = CASES["MaxPool"], CASES["MaxPoolGrad"]

IMAGES = [((4, 5, 6, 8), "NHWC"), ((3, 8, 2, 5), "NCHW"), ((1, 1, 1, 8), "NHWC"), ((0, 2, 2, 8), "NHWC")]


@cases("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _(t):
    single = Tensors(tf.float32)
    return [
        call(t(*shape), single(8), single(8), single(8), single.positive(8), data_format=layout, **options)
        for shape, layout in IMAGES
        for options in [{}, {"exponential_avg_factor": 0.25}, {"is_training": False}]
    ]


def norm_gradients(t, *more):
    single = Tensors(tf.float32)
    for (shape, layout), training in itertools.product(IMAGES, (True, False)):
        if training or layout == "NHWC":
            statistics = single(8), single(8), single.positive(8)
            yield call(t(*shape), t(*shape), *statistics, *more, data_format=layout, is_training=training)


CASES["FusedBatchNormGrad"] = CASES["FusedBatchNormGradV2"] = norm_gradients
CASES["FusedBatchNormGradV3"] = lambda t: norm_gradients(t, np.zeros(0, np.float32))


@cases("Softmax LogSoftmax")
def _(t):
    return [call(t(*shape)) for shape in [(4, 10), (2, 3, 70), (5,), (0, 3)]]


@cases("SoftmaxCrossEntropyWithLogits")
def _(t):
    shapes = [((4, 10), (4, 10)), ((4, 10), (1, 10)), ((1, 5), (3, 5)), ((0, 3), (0, 3))]
    return [call(t(*a), t(*b, low=0, high=0.2)) for a, b in shapes]


@cases("SparseSoftmaxCrossEntropyWithLogits")
def _(t):
    return [call(t(3, 10), i32(9, 0, 4)), call(t(2, 3), np.array([1, 1])), call(t(0, 3), i32())]


@cases("Pack")
def _(t):
    return [
        call([t(*shape) for _ in range(count)], axis=axis)
        for shape in SHAPES
        for count, axis in [(1, 0), (3, -1)]
    ]


@cases("Unpack")
def _(t):
    return [call(t(3, 4), num=3), call(t(3, 4), num=4, axis=-1), call(t(2, 0), num=2), call(t(2), num=2)]


@cases("ConcatV2")
def _(t):
    return [call([t(2, 3), t(2, 0), t(2, 5)], -1), call([t(1, 3), t(4, 3)], 0), call([t(0, 1), t(0, 2)], 1)]


@cases("Split")
def _(t):
    return [call(1, t(2, 6), num_split=3), call(-2, t(4, 3), num_split=2), call(1, t(0, 4), num_split=2)]


@cases("SplitV")
def _(t):
    return [call(t(*shape), i32(1, -1, 0), 1, num_split=3) for shape in [(2, 6), (0, 3)]]


@cases("Tile")
def _(t):
    return [call(t(2, 1, 3), i32(2, 3, 1)), call(t(2), i32(0)), call(t(0, 2), i32(2, 2)), call(t(), i32())]


@cases("BroadcastTo")
def _(t):
    return [call(t(3, 1), i32(2, 3, 4)), call(t(), i32(5)), call(t(1), i32(0))]


@cases("Transpose")
def _(t):
    return [call(t(2, 3, 4), i32(2, 0, 1)), call(t(1, 5), i32(1, 0)), call(t(0, 2), i32(1, 0))]


@cases("ReverseV2")
def _(t):
    return [call(t(2, 3, 4), i32(0, -1)), call(t(4), i32()), call(t(0, 2), i32(0))]


@cases("Bitcast")
def _(t):
    return [call(t(*shape), type=tf.uint8) for shape in SHAPES]


@cases("MatrixBandPart")
def _(t):
    return [
        call(t(*s), *np.array(band)) for s in [(2, 4, 5), (0, 3, 3)] for band in [(-1, 0), (1, 2), (0, -1)]
    ]


@cases("DepthToSpace SpaceToDepth")
def _(t):
    return [call(t(batch, 4, 6, 8), block_size=2) for batch in (2, 0)]


@cases("DynamicStitch")
def _(t):
    return [
        call([i32(0, 1, 2), i32(1)], [t(3), t(1)]),
        call([np.int32(1), i32(0)], [t(2), t(1, 2)]),
        call([i32()], [t(0)]),
    ]


@cases("Slice")
def _(t):
    return [
        call(t(4, 5), i32(*begin), i32(*size))
        for begin, size in [((1, 2), (2, -1)), ((0, 0), (4, 5)), ((4, 0), (0, 2))]
    ]


def slices(t, shape=(4, 5, 3)):
    """Random slices that the CPU takes, each with the shape of its result."""
    random = np.random.default_rng(1)
    for _ in range(60):
        count = random.integers(1, 4)
        bounds = [*random.integers(-6, 7, (2, count)), random.choice([-2, -1, 1, 1, 2, 9], count)]
        masks = {
            f"{name}_mask": random.integers(8) & random.integers(8)
            for name in ("begin", "end", "new_axis", "shrink_axis")
        }
        masks["ellipsis_mask"] = random.choice([0, 0, 1, 2])
        try:
            with tf.device("CPU"):
                yield bounds, masks, forward("StridedSlice", [np.zeros(shape), *bounds], masks).shape
        except tf.errors.InvalidArgumentError:
            continue


def slicing(arguments):
    return lambda t: [
        call(*arguments(t, bounds, result), **masks) for bounds, masks, result in list(slices(t))
    ]


CASES["StridedSlice"] = slicing(lambda t, bounds, result: (t(4, 5, 3), *bounds))
CASES["StridedSliceGrad"] = slicing(lambda t, bounds, result: (np.array([4, 5, 3]), *bounds, t(*result)))
CASES["TensorStridedSliceUpdate"] = slicing(lambda t, bounds, result: (t(4, 5, 3), *bounds, t(*result)))
CASES["ResourceStridedSliceAssign"] = slicing(
    lambda t, bounds, result: (Variable(t(4, 5, 3)), *bounds, t(*result))
)

MARGINS = [((3, 4), [[1, 2], [0, 3]]), ((3, 4), [[0, 0], [0, 0]]), ((0, 3), [[0, 0], [2, 1]])]


@cases("Pad")
def _(t):
    return [*(call(t(*shape), i32(*margins)) for shape, margins in MARGINS), call(t(0), i32([1, 2]))]


@cases("PadV2")
def _(t):
    return [call(t(*shape), i32(*margins), t()) for shape, margins in MARGINS]


MIRRORS = list(
    itertools.product([*MARGINS[:2], ((3, 3, 0), [[2, 1], [1, 1], [0, 0]])], ("REFLECT", "SYMMETRIC"))
)


@cases("MirrorPad")
def _(t):
    return [
        call(t(*shape), i32(*margins), mode=mode)
        for (shape, margins), mode in MIRRORS
        if all(shape) or mode != "REFLECT"
    ]


@cases("MirrorPadGrad")
def _(t):
    return [
        call(t(*(shape + np.sum(margins, 1))), i32(*margins), mode=mode)
        for (shape, margins), mode in MIRRORS
        if all(shape)
    ]


@cases("SpaceToBatchND")
def _(t):
    return [call(t(batch, 5, 4, 3), i32(2, 3), i32([1, 0], [1, 1])) for batch in (2, 0)]


@cases("BatchToSpaceND")
def _(t):
    return [call(t(batch, 3, 2, 3), i32(2, 3), i32([1, 0], [1, 1])) for batch in (12, 0)]


@cases("Fill")
def _(t):
    return [call(i32(*shape), t()) for shape in SHAPES]


@cases("Range")
def _(t):
    return [call(*t.of(limits)) for limits in [(0, 10, 3), (5, -4, -2), (2, 2, 1), (0.5, 7.75, 1.25)]]


@cases("OneHot")
def _(t):
    return [
        call(indices, 4, t(), t(), axis=axis)
        for indices in (i32([0, 3], [-1, 4]), i32())
        for axis in (-1, 0, 1)
    ]


@cases("GatherV2")
def _(t):
    return [
        call(t(5, 3), i32([4, 0], [0, 2]), 0),
        call(t(2, 5, 3), np.int64(1), -2),
        call(t(2, 3, 5, 2), i32([4, 0, 1], [0, 2, 2]), 2, batch_dims=1),
        call(t(5, 3), i32(), 0),
        call(t(5, 0), i32(1), 0),
    ]


@cases("ResourceGather")
def _(t):
    plain = [call(Variable(t(5, 3)), indices, dtype=t.dtype) for indices in (i32([4, 0], [0, 2]), i32())]
    return [*plain, call(Variable(t(2, 5, 3)), i32([4, 0], [0, 2]), dtype=t.dtype, batch_dims=1)]


COORDINATES = [i32([1, 2], [0, 0], [1, 2]), i32([[1]], [[0]]), i32([1, 3, 2]), np.zeros((0, 2), np.int64)]


def updates(t, indices):
    return t(*indices.shape[:-1], *(2, 4, 3)[indices.shape[-1] :])


CASES["GatherNd"] = lambda t: [call(t(2, 4, 3), indices) for indices in [*COORDINATES, i32(1, 2)]]
CASES["ResourceGatherNd"] = lambda t: [
    call(Variable(t(2, 4, 3)), indices, dtype=t.dtype) for indices in COORDINATES
]
CASES["ScatterNd"] = lambda t: [call(i, updates(t, i), np.array([2, 4, 3], i.dtype)) for i in COORDINATES]


@cases("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax")
def _(t):
    return [call(t(2, 4, 3), indices, updates(t, indices)) for indices in COORDINATES]


@cases(
    "ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdMin "
    "ResourceScatterNdMax"
)
def _(t):
    return [call(Variable(t(2, 4, 3)), indices, updates(t, indices)) for indices in COORDINATES]


@cases(
    "ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterMul ResourceScatterDiv "
    "ResourceScatterMin ResourceScatterMax"
)
def _(t):
    forms = [(i32(4, 0, 4), (3, 3)), (i32(1, 2), ()), (i32(), (0, 3))]
    return [call(Variable(t(5, 3)), indices, t.positive(*shape)) for indices, shape in forms]


@cases("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMin UnsortedSegmentMax")
def _(t):
    return [
        call(t(5, 3), i32(2, 0, -1, 2, -7), 4),
        call(t(2, 2), i32([0, 1], [1, 1]), 2),
        call(t(0, 3), i32(), 2),
    ]


@cases("AssignVariableOp AssignAddVariableOp AssignSubVariableOp")
def _(t):
    return [call(Variable(t(*shape)), t(*shape)) for shape in SHAPES]


def add_optimizer(name, variables, before, after=(), options=({},)):
    def build(t):
        for shape, attributes in itertools.product(SHAPES, options):
            # Each is larger than the square of the one before, as centred RMSProp needs.
            state = [Variable(t(*shape, low=i * i + 0.1, high=i * i + 0.9)) for i in range(variables)]
            yield call(*state, *t.of(before), t(*shape), *t.of(after), **attributes)

    CASES[f"ResourceApply{name}"] = CASES[f"Apply{name}"] = build


NESTEROV, ADAM = ({}, {"use_nesterov": True}), [0.81, 0.98, 0.1, 0.9, 0.99, 1e-3]
add_optimizer("GradientDescent", 1, [0.1])
add_optimizer("Momentum", 2, [0.1], [0.9], NESTEROV)
add_optimizer("KerasMomentum", 2, [0.1], [0.9], NESTEROV)
add_optimizer("Adam", 3, ADAM, options=NESTEROV)
add_optimizer("AdamWithAmsgrad", 4, ADAM)
add_optimizer("AdaMax", 3, [0.81, 0.1, 0.9, 0.99, 1e-3])
add_optimizer("Adagrad", 2, [0.1], options=({}, {"update_slots": False}))
add_optimizer("AdagradV2", 2, [0.1, 1e-3])
add_optimizer("RMSProp", 3, [0.1, 0.9, 0.5, 1e-3])
add_optimizer("CenteredRMSProp", 4, [0.1, 0.9, 0.5, 1e-3])
add_optimizer("Adadelta", 3, [0.1, 0.9, 1e-3])


@cases("Assign AssignAdd AssignSub")
def _(t):
    return [call(Variable(t(*shape)), t(*shape)) for shape in SHAPES]


def resizing(arguments):
    sizes = [
        (2, (4, 5), (8, 10)),
        (1, (9, 7), (4, 3)),
        (1, (3, 6), (7, 1)),
        (1, (14, 6), (46, 33)),
        (1, (2, 26), (41, 110)),  # places that lie within a rounding of a pixel's edge
        (1, (5, 6), (5, 12)),
        (0, (2, 2), (3, 3)),
    ]
    return lambda t: [
        call(*arguments(t, batch, small, large), **options)
        for batch, small, large in sizes
        for options in ({}, {"align_corners": True}, {"half_pixel_centers": True})
    ]


CASES["ResizeBilinear"] = CASES["ResizeNearestNeighbor"] = resizing(lambda t, n, a, b: (t(n, *a, 3), i32(*b)))
CASES["ResizeNearestNeighborGrad"] = resizing(lambda t, n, a, b: (t(n, *b, 3), i32(*a)))
CASES["ResizeBilinearGrad"] = resizing(lambda t, n, a, b: (Tensors(tf.float32)(n, *b, 3), t(n, *a, 3)))

# The counter carries into its upper half.
KEY, COUNTER = np.array([12345678901234], np.uint64), np.array([2**64 - 3, 7], np.uint64)


@cases("RandomUniform RandomStandardNormal TruncatedNormal")
def _(t):
    return [call(i32(*shape), dtype=t.dtype, seed=5, seed2=-2) for shape in SHAPES]


@cases("RandomUniformInt")
def _(t):
    return [call(i32(*shape), *t.of([-7, 1000]), seed=5, seed2=2) for shape in SHAPES]


@cases(
    "StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2 "
    "StatelessRandomUniformFullIntV2"
)
def _(t):
    return [call(i32(*shape), KEY, COUNTER, 1, dtype=t.dtype) for shape in SHAPES]


@cases("StatelessRandomUniformIntV2")
def _(t):
    return [call(i32(*shape), KEY, COUNTER, 1, *t.of([-7, 1000])) for shape in SHAPES]


CASES["StatelessRandomGetKeyCounter"] = lambda t: [call(i32(3, -4)), call(np.array([2**40, 1]))]
CASES["StatelessRandomGetAlg"] = lambda t: [call()]
CASES["RngReadAndSkip"] = lambda t: [
    call(Variable(np.array([low, 4, 9])), 1, np.uint64(5)) for low in (3, -2)
]
