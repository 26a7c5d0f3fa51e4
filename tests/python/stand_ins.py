"""Small objects that act as those of PyTorch, SciPy and Hugging Face do."""

import numpy as np
import pyarrow as pa


class Tensor:
    """Refuses to become a numpy array while it has a gradient, or is in bfloat16."""

    def __init__(self, values, requires_grad=False, bfloat16=False, layout="torch.strided"):
        self._values = np.asarray(values, np.float32)
        self._grad, self._bfloat16, self.layout = requires_grad, bfloat16, layout
        self.ndim = self._values.ndim

    def __array__(self, dtype=None, copy=None):
        if self._grad:
            raise RuntimeError("the tensor requires a gradient")
        if self._bfloat16 or self.layout != "torch.strided":
            raise TypeError("numpy has no such array")
        return self._values

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (Tensor(part, self._grad, self._bfloat16) for part in self._values)

    def detach(self):
        return Tensor(self._values, False, self._bfloat16, self.layout)

    def clone(self):
        return Tensor(self._values.copy(), self._grad, self._bfloat16, self.layout)

    def cpu(self):
        return self

    def float(self):
        return Tensor(self._values, self._grad, False, self.layout)

    def is_floating_point(self):
        return True

    def element_size(self):
        return 2 if self._bfloat16 else 4


class EndlessRows:
    """Its only row is one like itself."""

    def __iter__(self):
        yield type(self)()

    def __len__(self):
        return 1


class SparseRow(EndlessRows):
    nnz = 1

    def toarray(self):
        return np.ones((1, 2))

    todense = toarray


class Features:
    def __init__(self, schema):
        self.arrow_schema = schema


class Dataset:
    """After a select, shuffle or filter, `data` still has every row in the first order."""

    def __init__(self, data, indices, format=None):
        self.data, self._indices = data, pa.array(indices, pa.int64())
        self.format, self.features = {"type": format}, Features(data.schema)

    def with_format(self, type):
        return Dataset(self.data, self._indices, type)

    def iter(self, batch_size):
        for first in range(0, len(self._indices), batch_size):
            rows = self.data.take(self._indices[first : first + batch_size])
            yield rows if self.format["type"] == "arrow" else rows.to_pydict()

    def __iter__(self):
        return iter(self.data.take(self._indices).to_pylist())
