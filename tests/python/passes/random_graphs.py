"""Seeded random networks over channels-first images, in float or QDQ form.

They cover irregular sizes, strides, dilations, groups, branches that fork and merge, broadcasting, intermediate tensors
as graph outputs, and dynamic input dimensions.
"""

from typing import NamedTuple

import numpy as np
from nets import Net

MAX_ELEMENTS = 40_000


class Image(NamedTuple):
    name: str
    shape: tuple[int, int, int, int]

    def derive(self, name, **dims):
        return Image(name, tuple(dims.get(axis, old) for axis, old in zip("nchw", self.shape, strict=True)))


class RandomGraph:
    """`scales=None` builds a float graph. With "binary" every quantization scale is a power of two, so integer and
    float arithmetic are both exact and must be bit-identical. With "any" the scales are arbitrary."""

    def __init__(self, seed, scales=None):
        self.net = Net(seed)
        self.scales = scales
        self.dtype = self.choose(np.int8, np.int8, np.uint8, np.uint8, np.int16)
        self.quantization_params = None
        shape = (self.choose(1, 1, 2), self.choose(1, 3, 4, 8, 18), self.random_int(1, 29), self.random_int(1, 23))
        first = Image(self.net.input(*shape, free=self.choose((), (), (0,), (0, 2, 3))), shape)
        self.images = [self.insert_qdq(first)]
        layers = [self.add_conv] * 5 + [
            self.add_pool,
            self.add_pad,
            self.add_binary_op,
            self.add_concat,
            self.add_activation,
            self.add_slice,
        ]
        layers += [
            self.add_split,
            self.add_channel_shuffle,
            self.add_resize,
            self.add_transpose,
            self.add_squeeze_excite,
            self.add_dense,
            self.add_softmax,
        ]
        layers += [self.add_conv_transpose, self.add_depth_to_space]
        if not scales:
            layers += [
                self.add_batch_norm,
                self.add_batch_norm,
                self.add_activation,
                self.add_binary_op,
                self.add_layer_norm,
                self.add_attention,
            ]
        for _ in range(self.random_int(2, 14)):
            image = self.choose(*layers)(self.images[-1] if self.random_bool(0.8) else self.choose(*self.images))
            if image and np.prod(image.shape) <= MAX_ELEMENTS:
                self.images.append(self.insert_qdq(image))
        intermediate_outputs = [image.name for image in self.images[1:-1] if self.random_bool(0.15)]
        self.outputs = [*intermediate_outputs, self.net.Identity(self.images[-1].name)]

    def random_int(self, low, high):
        return int(self.net.random.integers(low, high + 1))

    def choose(self, *choices):
        return choices[self.random_int(0, len(choices) - 1)]

    def random_bool(self, probability):
        return self.net.random.random() < probability

    def make_scale(self, exponent, count=()):
        exponents = exponent + self.net.random.uniform(-1, 1, count)
        return np.asarray(2 ** (np.round(exponents) if self.scales == "binary" else exponents), np.float32)

    def insert_qdq(self, image):
        if not self.scales:
            return image
        limits = np.iinfo(self.dtype)
        if not self.quantization_params or self.random_bool(0.6):
            zero_point = self.dtype((limits.min + limits.max + 1) // 2 + self.choose(0, self.random_int(-60, 60)))
            self.quantization_params = self.make_scale(3 - limits.bits), zero_point
        return image.derive(
            self.net.DequantizeLinear(
                self.net.QuantizeLinear(image.name, *self.quantization_params), *self.quantization_params
            )
        )

    def make_weights(self, shape, fan_in, axis):
        if not self.scales:
            return self.net.normal(*shape, scale=fan_in**-0.5)
        dtype = self.choose(np.int8, np.int8, np.uint8)
        count = self.choose((), shape[axis])
        zero_point = np.full(count, 0 if dtype == np.int8 else self.random_int(100, 150), dtype)
        values = self.net.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)
        return self.net.DequantizeLinear(
            values, self.make_scale(-6 - np.log2(fan_in) / 2, count), zero_point, axis=axis
        )

    def make_bias(self, count):
        # An exact multiple of any accumulator scale, if the scales are powers of two.
        return np.round(self.net.normal(count) * 4) / 8

    def make_window(self, x, allow_dilation=True):
        """Returns (attributes, kernel shape, output height, output width)."""
        kernel = self.choose((1, 1), (3, 3), (3, 3), (5, 5), (2, 2), (1, 3), (4, 1))
        strides = self.choose((1, 1), (1, 1), (2, 2), (1, 2), (3, 1))
        dilations = self.choose((1, 1), (1, 1), (1, 1), (2, 2), (1, 2)) if allow_dilation else (1, 1)
        pads = self.choose([0] * 4, [k // 2 for k in kernel * 2], [self.random_int(0, k - 1) for k in kernel * 2])
        h, w = (
            (x.shape[2 + i] + pads[i] + pads[2 + i] - (kernel[i] - 1) * dilations[i] - 1) // strides[i] + 1
            for i in range(2)
        )
        return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}, kernel, h, w

    def add_conv(self, x):
        attributes, kernel, h, w = self.make_window(x)
        if min(h, w) < 1:
            return None
        channels = x.shape[1]
        group = self.choose(1, 1, channels, 2 if channels % 2 == 0 else 1)
        outputs = group * (self.choose(1, 1, 1, 2) if group == channels > 1 else self.choose(1, 4, 7, 16, 20, 33))
        weights = self.make_weights((outputs, channels // group, *kernel), channels // group * np.prod(kernel), 0)
        y = self.net.Conv(x.name, weights, self.choose(None, self.make_bias(outputs)), group=group, **attributes)
        return x.derive(self.net.Relu(y) if self.random_bool(0.3) else y, c=outputs, h=h, w=w)

    def add_conv_transpose(self, x):
        kernel, stride, outputs = self.random_int(2, 4), self.random_int(1, 2), self.choose(1, 5, 16)
        weights = self.make_weights((x.shape[1], outputs, kernel, kernel), x.shape[1] * kernel, 1)
        y = self.net.ConvTranspose(x.name, weights, self.make_bias(outputs), strides=[stride] * 2, pads=[1, 0, 0, 1])
        h, w = ((dim - 1) * stride + kernel - 1 for dim in x.shape[2:])
        return x.derive(y, c=outputs, h=h, w=w)

    def add_pool(self, x):
        attributes, _, h, w = self.make_window(x, allow_dilation=False)
        if min(h, w) < 1:
            return None
        if self.random_bool(0.5):
            return x.derive(self.net.MaxPool(x.name, **attributes), h=h, w=w)
        return x.derive(self.net.AveragePool(x.name, count_include_pad=self.random_int(0, 1), **attributes), h=h, w=w)

    def add_pad(self, x):
        top, left, bottom, right, extra = (*(self.random_int(0, 2) for _ in range(4)), self.choose(0, 0, 0, 2))
        mode, value = self.choose(("constant", None), ("constant", None), ("constant", 0.5), ("edge", None))
        y = self.net.Pad(x.name, [0, 0, top, left, 0, extra, bottom, right], value, mode=mode)
        _, c, h, w = x.shape
        return x.derive(y, c=c + extra, h=h + top + bottom, w=w + left + right)

    def add_batch_norm(self, x):
        scale, bias, mean, variance = (self.net.normal(x.shape[1], scale=0.3) for _ in range(4))
        return x.derive(self.net.BatchNormalization(x.name, scale + 1, bias, mean, np.abs(variance) + 0.5))

    def add_activation(self, x):
        net, name = self.net, x.name
        forms = [net.Relu, net.Sigmoid, net.Tanh, net.HardSwish, net.LeakyRelu, net.Neg, net.Abs]
        forms.append(lambda x: net.Clip(x, -0.5, 1.5))
        if not self.scales:
            forms += [
                lambda x: net.Mul(x, net.Sigmoid(x)),
                lambda x: net.Div(net.Mul(x, net.Clip(net.Add(x, 3.0), 0.0, 6.0)), 6.0),
                lambda x: net.Mul(net.Mul(x, net.Add(net.Erf(net.Div(x, 2**0.5)), 1.0)), 0.5),
                lambda name: net.PRelu(name, net.normal(x.shape[1], 1, 1)),
            ]
        return x.derive(self.choose(*forms)(name))

    def add_binary_op(self, x):
        compatible = [y.name for y in self.images if all(b in (1, a) for a, b in zip(x.shape, y.shape, strict=True))]
        constant = self.net.normal(*[self.choose(1, dim) for dim in x.shape[self.random_int(1, 4) :]])
        operands = self.choose(
            [x.name, self.choose(*compatible)], [self.choose(*compatible), x.name], [x.name, constant]
        )
        return x.derive(getattr(self.net, self.choose("Add", "Add", "Add", "Mul", "Sub", "Max"))(*operands))

    def add_squeeze_excite(self, x):
        mean = self.insert_qdq(x.derive(self.net.GlobalAveragePool(x.name), h=1, w=1))
        weights = self.make_weights((x.shape[1], x.shape[1], 1, 1), x.shape[1], 0)
        logits = self.insert_qdq(mean.derive(self.net.Conv(mean.name, weights)))
        return x.derive(self.net.Mul(x.name, self.insert_qdq(mean.derive(self.net.Sigmoid(logits.name))).name))

    def add_concat(self, x):
        axis = self.choose(1, 1, 1, 0, 2, 3)
        compatible = [y for y in self.images if np.array_equal(np.delete(y.shape, axis), np.delete(x.shape, axis))]
        parts = [self.choose(*compatible) for _ in range(self.random_int(1, 2))]
        parts.insert(self.random_int(0, len(parts)), x)
        y = self.net.Concat(*(part.name for part in parts), axis=self.choose(axis, axis - 4))
        return x.derive(y, **{"nchw"[axis]: sum(part.shape[axis] for part in parts)})

    def add_slice(self, x):
        axis, step = self.random_int(1, 3), self.choose(1, 1, 2, -1)
        start = self.random_int(0, x.shape[axis] - 1)
        end = self.random_int(start + 1, x.shape[axis]) if step > 0 else -1000
        indices = np.arange(x.shape[axis])[start:end:step]
        if self.random_bool(0.3):
            y = self.net.Gather(
                x.name, indices if self.random_bool(0.5) else self.net.random.permutation(indices), axis=axis
            )
        else:
            y = self.net.Slice(x.name, [start], [end], [axis], [step])
        return x.derive(y, **{"nchw"[axis]: len(indices)})

    def add_split(self, x):
        if x.shape[1] < 2:
            return None
        first = self.random_int(1, x.shape[1] - 1)
        a, b = self.net.Split(x.name, [first, x.shape[1] - first], axis=1, outputs=2)
        self.images.append(self.insert_qdq(x.derive(a, c=first)))
        return x.derive(b, c=x.shape[1] - first)

    def add_channel_shuffle(self, x):
        if x.shape[1] % 2:
            return None
        net, shape = self.net, self.net.Shape(x.name)
        computed = net.Concat(net.Slice(shape, [0], [1]), [2, x.shape[1] // 2], net.Slice(shape, [2], [4]), axis=0)
        pairs = net.Reshape(x.name, self.choose(computed, [x.shape[0], 2, -1, *x.shape[2:]]))
        return x.derive(net.Reshape(net.Transpose(pairs, perm=[0, 2, 1, 3, 4]), self.choose(shape, x.shape)))

    def add_transpose(self, x):
        order = self.choose((0, 2, 3, 1), (0, 3, 1, 2), (0, 1, 3, 2), (0, 1, 2, 3), (0, 2, 1, 3))
        return Image(self.net.Transpose(x.name, perm=order), tuple(x.shape[axis] for axis in order))

    def add_depth_to_space(self, x):
        _, c, h, w = x.shape
        if c % 4:
            return None
        return x.derive(
            self.net.DepthToSpace(x.name, blocksize=2, mode=self.choose("DCR", "CRD")), c=c // 4, h=h * 2, w=w * 2
        )

    def add_resize(self, x):
        mode = "nearest" if self.scales else self.choose("nearest", "linear")
        return x.derive(
            self.net.Resize(x.name, None, [1.0, 1.0, 2.0, 2.0], mode=mode), h=x.shape[2] * 2, w=x.shape[3] * 2
        )

    def add_softmax(self, x):
        return x.derive(self.net.Softmax(x.name, axis=self.choose(1, -1)))

    def to_tokens(self, x):
        return self.net.Transpose(self.net.Reshape(x.name, [0, 0, -1]), perm=[0, 2, 1])

    def from_tokens(self, tokens, x, channels):
        return x.derive(self.net.Reshape(self.net.Transpose(tokens, perm=[0, 2, 1]), [0, 0, *x.shape[2:]]), c=channels)

    def add_dense(self, x):
        outputs = self.choose(1, 6, 16, 35)
        matmul = self.net.MatMul(self.to_tokens(x), self.make_weights((x.shape[1], outputs), x.shape[1], 1))
        return self.from_tokens(self.net.Add(matmul, self.make_bias(outputs)), x, outputs)

    def add_layer_norm(self, x):
        net, axis = self.net, self.choose(1, 3)
        centered = net.Sub(x.name, net.ReduceMean(x.name, [axis]))
        deviation = net.Sqrt(net.Add(net.ReduceMean(net.Pow(centered, 2.0), [axis]), 0.1))
        scale, bias = (net.normal(x.shape[axis], *[1] * (3 - axis)) for _ in range(2))
        return x.derive(net.Add(net.Mul(net.Div(centered, deviation), scale), bias))

    def add_attention(self, x):
        if x.shape[2] * x.shape[3] > 200:
            return None
        net, tokens = self.net, self.net.Tanh(self.to_tokens(x))
        scores = net.Div(net.MatMul(tokens, net.Transpose(tokens, perm=[0, 2, 1])), x.shape[1] ** 0.5)
        return self.from_tokens(net.MatMul(net.Softmax(scores), tokens), x, x.shape[1])
