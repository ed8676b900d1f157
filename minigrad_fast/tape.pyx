"""Twins of the functions that every eager operation goes through: those marked `@twin`.

Each does what its definition does, to the same Python objects, with the calls between them folded
away. Whatever is rare goes to the definition, and so does everything on the reference backend.
This module imports nothing of minigrad: the fast backend hands over what it needs with `meet`.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF

from operator import attrgetter

import numpy as np

from minigrad_fast.eager import run as run_kernel
from minigrad_fast.kernels import KERNELS
from minigrad_fast.operand import Unsupported

cnp.import_array()

cdef extern from "structmember.h":
    """
    #define mg_offset(slot) (((PyMemberDescrObject*)(slot))->d_member->offset)
    #define mg_slot(object, offset) (*(PyObject**)((char*)(object) + (offset)))
    #define mg_fill(object, offset, value) (mg_slot(object, offset) = Py_NewRef(value))
    """
    object PyType_GenericAlloc(type kind, Py_ssize_t items)
    Py_ssize_t mg_offset(object slot)
    PyObject* mg_slot(object holder, Py_ssize_t offset)
    void mg_fill(object holder, Py_ssize_t offset, object value)

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type, cnp.dtype, int, cnp.npy_intp*, cnp.npy_intp*, void*, int, void*
    )

cdef struct Offsets:  # of a cell's `__slots__`, which are read and filled with no look-up by name
    Py_ssize_t value, spec, shape, dtype, device, trace, born, is_patched, followers

cdef enum:
    OUTPUT = -1
    TAPE_LEVEL = 1

cdef object new_object = object.__new__, new_tuple = tuple.__new__, by_number = attrgetter("number")
cdef object state, reference, Tensor, Cell, Shared, Spec, Size, Operation, Elementwise, numbers
cdef object matched, primitives, already_freed, gpu_backend
cdef dict definitions = {}, known_keeps = {}
cdef Offsets at


def twin_for(definition, thread_state):
    """The function here that has the name of `definition`."""
    global state
    state, definitions[definition.__name__] = thread_state, definition
    return globals()[definition.__name__]


def meet(**names):
    """Learn minigrad's classes. Until then, each twin is its definition."""
    global reference, Tensor, Cell, Shared, Spec, Size, Operation, Elementwise, numbers
    global matched, primitives, already_freed, gpu_backend, at
    Tensor, Cell, Shared, Spec = names["Tensor"], names["Cell"], names["Shared"], names["Spec"]
    Size, Operation, Elementwise = names["Size"], names["Operation"], names["Elementwise"]
    matched, primitives = names["matched"], names["primitives"]
    at = {name: mg_offset(getattr(Cell, name)) for name in <dict>at}
    already_freed, gpu_backend = names["already_freed"], names["gpu_backend"]
    numbers, reference = Operation._numbers, names["reference"]


cdef inline bint is_off() except -1:
    return reference is None or state.backend is reference


# core/handle.py and core/cell.py


cdef object spec_of(value):
    device = "cpu" if cnp.PyArray_Check(value) else value.device
    return new_tuple(Spec, (value.shape, value.dtype, device))


cdef object new_cell(value, spec, level):
    cell = PyType_GenericAlloc(Cell, 0)
    mg_fill(cell, at.value, value)
    mg_fill(cell, at.spec, spec)
    mg_fill(cell, at.shape, (<tuple>spec)[0])
    mg_fill(cell, at.dtype, (<tuple>spec)[1])
    mg_fill(cell, at.device, (<tuple>spec)[2])
    mg_fill(cell, at.trace, None if cnp.PyArray_Check(value) else getattr(value, "owner", None))
    mg_fill(cell, at.born, level)
    mg_fill(cell, at.is_patched, False)
    mg_fill(cell, at.followers, ())
    return cell


cdef inline object field(cell, Py_ssize_t offset, str name):
    """A view's cell works some of its fields out."""
    if type(cell) is Cell and mg_slot(cell, offset) != NULL:
        return <object>mg_slot(cell, offset)
    return getattr(cell, name)


cdef object new_tensor(cell, node, level):
    tensor = new_object(Tensor)
    tensor._cell, tensor._born, tensor._node = cell, level, node
    return tensor


cdef inline object lasting(value):
    return np.array(value, order="C") if type(value) is Shared else value


def shape(self):
    if is_off():
        return definitions["shape"](self)
    return new_tuple(Size, field(self._cell, at.shape, "shape"))


def ndim(self):
    if is_off():
        return definitions["ndim"](self)
    return len(field(self._cell, at.shape, "shape"))


def wrap(value, node=None, cell=None):
    if is_off():
        return definitions["wrap"](value, node, cell)
    level = state.level
    if cell is None:
        cell = new_cell(value, spec_of(value), level)
        if state.staging is not None:
            state.staging.note_new_cell(cell)
    return new_tensor(cell, node, level)


# core/dispatch.py, and the forward half of core/reverse.py


def apply(primitive, *operands, **settings):
    return dispatch(primitive, operands, settings)


cdef object dispatch(primitive, tuple operands, dict settings):
    cdef bint is_taped = False, records
    cdef list arrays = [], specs = [], nodes = []
    backend = state.backend
    if reference is None or backend is reference or state.staging is not None:
        return definitions["apply"](primitive, *operands, **settings)
    records = state.muted < TAPE_LEVEL
    for x in operands:
        cell = x._cell
        if field(cell, at.trace, "trace") is not None:
            return definitions["apply"](primitive, *operands, **settings)
        arrays.append(field(cell, at.value, "value"))
        if records:
            node = x._node
            is_taped |= node is not None
            nodes.append(node)
            specs.append(field(cell, at.spec, "spec"))
    result = backend.run(primitive, arrays, settings)
    spec, level, node = spec_of(result), state.level, None
    if is_taped and (<cnp.dtype>(<tuple>spec)[1]).kind not in b"biu":
        arrays.append(result)
        specs.append(spec)
        node = record(primitive, settings, nodes, arrays, specs, level)
    return new_tensor(new_cell(result, spec, level), node, level)


cdef object record(primitive, dict settings, list parents, list arrays, list specs, level):
    """An `Operation`, unless it would have no parent. `arrays` and `specs` end with the result."""
    cdef dict saved = {}
    cdef bint has_parent = False
    for i in range(len(parents)):
        if parents[i] is None:
            continue
        if (keeps := kept_for(primitive, i)) is None:
            parents[i] = None
            continue
        has_parent = True
        for k in keeps:
            if k not in saved:
                saved[k] = new_tensor(new_cell(lasting(arrays[k]), specs[k], level), None, level)
    if not has_parent:
        return None
    node = new_object(Operation)
    node.primitive, node.name, node.settings = primitive, primitive.name, settings
    node.specs, node.saved = specs, saved
    if state.anomaly:
        super(Operation, node).__init__(parents)
    else:
        node.parents, node.number, node.line = parents, next(numbers), None
    return node


cdef object kept_for(primitive, i):
    """`keeps`, or None where there is no derivative. The library's own answers are remembered."""
    key = primitive, i
    if (keeps := known_keeps.get(key, key)) is key:
        keeps = tuple(primitive.keeps(i)) if primitive.has_derivative(i) else None
        if primitive.opcode is not None:
            known_keeps[key] = keeps
    return keeps


# compiler/composite.py and compiler/differentiable.py


def run_composite(function, dict cache, tuple operands, dict settings):
    """For a signature that is known, with no trace but the tape."""
    backend = state.backend
    if is_off() or state.staging is not None or not backend.compiles_composites:
        return definitions["run_composite"](function, cache, operands, settings)
    cdef bint records = state.muted < TAPE_LEVEL
    cdef list key = [backend.name, state.autocast, state.default_dtype, *settings.items()]
    cdef list arrays = [], nodes = []
    for x in operands:
        if x is None:
            key.append(None)
            continue
        cell, node = x._cell, x._node if records else None
        if field(cell, at.trace, "trace") is not None:
            return function(*operands, **settings)
        key.append(field(cell, at.spec, "spec"))
        key.append(node is None)
        arrays.append(field(cell, at.value, "value"))
        nodes.append(node)
    if (found := cache.get(tuple(key))) is None:
        return definitions["run_composite"](function, cache, operands, settings)
    cdef list results = wrapped(backend.execute(found.executable, arrays))
    if (pullback := found.pullback) is not None:
        variables = found.inputs
        known = {variables[i]: (arrays[i], nodes[i]) for i in range(len(arrays))}
        pullback.attach(found.name, results, [node for node in nodes if node is not None], known)
    return tuple(results) if found.is_tuple else results[0]


cdef list wrapped(arrays):
    level = state.level
    return [new_tensor(new_cell(x, spec_of(x), level), None, level) for x in arrays]


def pull_back(self, g, wanted, create_graph):
    if (
        is_off() or create_graph or state.staging is not None or isinstance(g, dict)
        or field(g._cell, at.trace, "trace") is not None
    ):
        return definitions["pull_back"](self, g, wanted, create_graph)
    arrays = [field(g._cell, at.value, "value"), *self.saved[1]]
    return wrapped(state.backend.execute(self.pullback.executable, arrays))


# backends/fast.py


def run(self, primitive, arrays, settings):
    opcode = primitive.opcode
    if opcode in KERNELS and not (opcode == "matmul" and self.prefers_numpys_matmul):
        for x in arrays:
            if not cnp.PyArray_Check(x) and x.device != "cpu":
                return gpu_backend(x.device).run(primitive, arrays, settings)
        try:
            return run_kernel(opcode, arrays, settings)
        except (Unsupported, ValueError):
            pass
    elif opcode == "broadcast" and cnp.PyArray_Check(arrays[0]):
        if (view := broadcast(arrays[0], tuple(settings["shape"]))) is not None:
            return view
    elif primitive.is_view:
        return primitive.value(*arrays, **settings)
    return definitions["run"](self, primitive, arrays, settings)


cdef object broadcast(cnp.ndarray array, tuple shape):
    """As `np.broadcast_to` does in ten times the time; None if the shapes do not fit."""
    cdef cnp.npy_intp lengths[64]
    cdef cnp.npy_intp strides[64]
    cdef int axis, ndim = len(shape), extra = ndim - cnp.PyArray_NDIM(array)
    if extra < 0 or ndim > 64:
        return None
    for axis in range(ndim):
        lengths[axis], strides[axis] = shape[axis], 0
        if axis >= extra and cnp.PyArray_DIM(array, axis - extra) != 1:
            strides[axis] = cnp.PyArray_STRIDE(array, axis - extra)
            if cnp.PyArray_DIM(array, axis - extra) != lengths[axis]:
                return None
    return looking_into(array, ndim, lengths, strides, 0, 0)


cdef object looking_into(
    cnp.ndarray array, int ndim, cnp.npy_intp* lengths, cnp.npy_intp* strides,
    cnp.npy_intp offset, int flags,
):
    Py_INCREF(array.descr)
    view = PyArray_NewFromDescr(
        type(array), array.descr, ndim, lengths, strides, cnp.PyArray_BYTES(array) + offset,
        flags & cnp.NPY_ARRAY_WRITEABLE, NULL,
    )
    cnp.set_array_base(view, array)
    return view


# ops/linear.py


def unbroadcast(g, shape):
    if is_off():
        return definitions["unbroadcast"](g, shape)
    cdef tuple have = tuple(g._cell.shape), padded = (1,) * (len(have) - len(shape)) + tuple(shape)
    axes = tuple([axis for axis in range(len(padded)) if padded[axis] != have[axis]])
    if axes:
        g = dispatch(primitives["sum"], (g,), {"axes": axes})
    if g._cell.shape == shape:
        return g
    return dispatch(primitives["reshape"], (g,), {"shape": shape})


def moved(x, source, destination):
    if is_off() or source == destination:
        return definitions["moved"](x, source, destination)
    cdef list axes = [axis for axis in range(len(x._cell.shape)) if axis != source]
    axes.insert(destination, source)
    return dispatch(primitives["permute"], (x,), {"axes": tuple(axes)})


# api/views.py


def read(self):
    cdef cnp.npy_intp lengths[64]
    cdef cnp.npy_intp strides[64]
    root = self._root
    if is_off() or state.staging is not None or field(root, at.is_patched, "is_patched"):
        return definitions["read"](self)
    value = field(root, at.value, "value")
    if not (cnp.PyArray_CheckExact(value) and cnp.PyArray_IS_C_CONTIGUOUS(value)):
        return definitions["read"](self)
    cdef tuple layout = <tuple>self.layout, shape = <tuple>layout[0]
    cdef cnp.npy_intp size = cnp.PyArray_ITEMSIZE(value), start = layout[2], low, high, reach
    cdef int axis, ndim = len(shape)
    low = high = start
    for axis in range(min(ndim, 64)):
        lengths[axis], reach = shape[axis], layout[1][axis]
        strides[axis] = reach * size
        reach *= lengths[axis] - 1
        low, high = low + min(reach, 0), high + max(reach, 0)
    if ndim > 64 or 0 in shape or low < 0 or high >= cnp.PyArray_SIZE(value):
        return definitions["read"](self)
    return looking_into(value, ndim, lengths, strides, start * size, cnp.PyArray_FLAGS(value))


def view_by(primitive, x, layout, **settings):
    """With no trace to tell, the primitive need not run: the layout says it all."""
    source, link, level = x._cell, x._link, state.level
    cdef dict names = definitions["view_by"].__globals__
    cdef bint is_view = type(source) is names["ViewCell"]
    if (
        is_off() or state.staging is not None or state.backend.inner is not state.backend
        or x._unrecorded or source.trace is not None
        or not (type(source) is Cell or (is_view and link is not None))
        or ((node := x._node) is not None and state.muted >= TAPE_LEVEL)
    ):
        return definitions["view_by"](primitive, x, layout, **settings)
    root, cell = source._root if is_view else source, new_object(names["ViewCell"])
    cell._root, cell.layout, cell.memo = root, layout, (None, None)
    cell.detached = is_view and source.detached
    spec = new_tuple(Spec, (layout[0], root.dtype, root.device))
    cell.shape, cell.dtype, cell.device = cell.spec = spec
    if node is not None:
        node = record(primitive, settings, [node], [], [source.spec, spec], level)
    y = new_object(Tensor)
    y._cell, y._born = cell, level
    y._link = names["ViewLink"](x if link is None else link.base, node)
    return y


def assign(x, new, rows=None):
    """An optimizer's write: one plain cell takes the value of another, and no graph is told."""
    cell, source = x._cell, new._cell
    if (
        is_off() or rows is not None or state.staging is not None or state.transforms
        or type(cell) is not Cell or type(source) is not Cell or cell.spec != source.spec
        or (state.muted < TAPE_LEVEL and (x._unrecorded or x._node or new._node))
        or cell.trace is not None or source.trace is not None or cell.followers
        or type(cell.value) is Shared or type(source.value) is Shared
    ):
        return definitions["assign"](x, new, rows)
    cell.value = source.value
    return x


# api/tensor.py


def _operator(function, reflected=False, primitive=None):
    definition = definitions["_operator"](function, reflected)
    cdef bint is_reflected = reflected

    def method(self, other):
        """Floats of one dtype, or floats and a number, need no promotion."""
        if is_off():
            return definition(self, other)
        cdef cnp.dtype dtype = field(self._cell, at.dtype, "dtype")
        if dtype.type_num != cnp.NPY_FLOAT and dtype.type_num != cnp.NPY_DOUBLE:
            return definition(self, other)
        if (type(other) is float or type(other) is int) and -2e9 < other < 2e9:
            other = wrap(zero_dimensional(other, dtype.type_num))
        elif not isinstance(other, Tensor) or field(other._cell, at.dtype, "dtype") is not dtype:
            return definition(self, other)
        return dispatch(primitive, (other, self) if is_reflected else (self, other), {})

    return definition if primitive is None else method


cdef cnp.ndarray zero_dimensional(double number, int type_number):
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(0, NULL, type_number, 0)
    if type_number == cnp.NPY_FLOAT:
        (<float*>cnp.PyArray_DATA(array))[0] = <float>number
    else:
        (<double*>cnp.PyArray_DATA(array))[0] = number
    return array


# The backward half of core/reverse.py


def ancestors(roots):
    if is_off():
        return definitions["ancestors"](roots)
    cdef set seen = set(roots)
    cdef list stack = list(seen)
    while stack:
        for parent in stack.pop().parents:
            if parent is not None and parent not in seen:
                seen.add(parent)
                stack.append(parent)
    return sorted(seen, key=by_number)


def backward(self, g, wanted, create_graph):
    if is_off():
        return definitions["backward"](self, g, wanted, create_graph)
    cdef list known = list(self.specs), sent = []
    primitive, parents = self.primitive, self.parents
    for k, x in (<dict>self.saved).items():
        if create_graph:
            x = new_tensor(x._cell, self if k == OUTPUT else parents[k], state.level)
        known[k] = x
    for i, is_wanted in enumerate(wanted):
        if not is_wanted:
            sent.append(None)
        elif type(primitive) is Elementwise:
            part = primitive.rules[i](g, *[known[k] for k in primitive.reads[i]])
            if part._cell.spec != self.specs[i]:
                part = unbroadcast(part, self.specs[i][0])
            if part._cell.spec != self.specs[i]:
                part = matched(part, known[i])
            sent.append(part)
        elif primitive is primitives["matmul"] and len(known[0].shape) == len(known[1].shape) == 2:
            other = dispatch(primitives["permute"], (known[1 - i],), {"axes": (1, 0)})
            sent.append(dispatch(primitive, (other, g) if i else (g, other), {}))
        else:
            sent.append(primitive.vjp(i, g, known[OUTPUT], known[:OUTPUT], self.settings))
    return sent


def backpropagate(seeds, targets=None, retain_graph=False, create_graph=False):
    if is_off() or state.anomaly:
        return definitions["backpropagate"](seeds, targets, retain_graph, create_graph)
    cdef dict gradients = {}, found = {}
    for node, g in seeds:
        gradients[node] = gradients[node] + g if node in gradients else g

    cdef list wanted, order = ancestors(gradients)
    cdef set ends = {node for node in order if node.holder} if targets is None else set(targets)
    cdef set useful = ends.copy()
    for node in order:
        for parent in node.parents:
            if parent in useful:
                useful.add(node)

    for node in reversed(order):
        g = gradients.pop(node, None)
        if g is None:
            continue
        for hook in node.hooks:
            changed = hook(g)
            g = g if changed is None else changed
        if node in ends:
            found[node] = g
        parents = node.parents
        wanted = [parent in useful for parent in parents]
        if True not in wanted:
            continue
        if node.saved is None:
            raise RuntimeError(already_freed.format(node.name))
        sent = node.backward(g, wanted, create_graph)
        for parent, g in zip(parents, sent, strict=True):
            if parent is not None and g is not None:
                gradients[parent] = gradients[parent] + g if parent in gradients else g
        if node.saved and not retain_graph:
            node.saved = None
    return found
