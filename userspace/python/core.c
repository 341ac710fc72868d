// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * hrpinn._core: the little that ctypes cannot do. It steps and rolls out without the cost of a
 * foreign call, keeps two threads from using one runner at once, and turns Ctrl-C into a cancellation.
 */
#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <dlfcn.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "hrpinn_model.h"
#include "uapi/hrpinn.h"

/* A step that is estimated to be cheaper than this keeps the GIL, which costs more to release. */
#define SHORT_STEP_CYCLES 100000

static PyObject *numpy_array, *numpy_empty, *make_error, *input_error;

/* Raises the exception for the library's last failure. */
static PyObject *raise_error(int ret)
{
	PyObject *error = PyObject_CallFunction(make_error, "iy", -ret, hrpinn_error());

	if (error)
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
	Py_XDECREF(error);
	return NULL;
}

/* An exception stays set on the calling thread, which is the only one that calls back. */
static bool call_back(PyObject *function, const double *fraction, const char *text)
{
	PyGILState_STATE gil = PyGILState_Ensure();
	bool carry_on = !PyErr_Occurred() && !PyErr_CheckSignals();

	if (carry_on && function && function != Py_None) {
		PyObject *line = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
		PyObject *result = fraction ?
					   PyObject_CallFunction(function, "dN", *fraction, line) :
					   PyObject_CallFunction(function, "(N)", line);

		carry_on = result;
		Py_XDECREF(result);
	}
	PyGILState_Release(gil);
	return carry_on;
}

static bool check_signals(void *, double fraction, const char *text)
{
	return call_back(NULL, &fraction, text);
}

static const struct hrpinn_progress interruptible = { .report = check_signals };

/* A struct hrpinn_progress for a call through ctypes, which may not return with an exception set. */
struct progress {
	PyObject base;
	struct hrpinn_progress hooks;
	PyObject *report, *note;
	PyObject *type, *value, *traceback;
};

static bool progress_call(struct progress *self, PyObject *function, const double *fraction,
			  const char *text)
{
	PyGILState_STATE gil = PyGILState_Ensure();

	if (!self->type && !call_back(function, fraction, text))
		PyErr_Fetch(&self->type, &self->value, &self->traceback);
	PyGILState_Release(gil);
	return !self->type;
}

static bool progress_report(void *context, double fraction, const char *text)
{
	struct progress *self = context;

	return progress_call(self, self->report, &fraction, text);
}

static void progress_note(void *context, const char *text)
{
	struct progress *self = context;

	progress_call(self, self->note, NULL, text);
}

static PyObject *progress_new(PyTypeObject *type, PyObject *args, PyObject *)
{
	PyObject *report, *note;
	struct progress *self;

	if (!PyArg_ParseTuple(args, "OO", &report, &note))
		return NULL;
	self = (struct progress *)PyType_GenericAlloc(type, 0);
	if (!self)
		return NULL;
	self->hooks = (struct hrpinn_progress){ progress_report, progress_note, self };
	self->report = Py_NewRef(report);
	self->note = Py_NewRef(note);
	return &self->base;
}

static void free_instance(PyObject *self)
{
	PyTypeObject *type = Py_TYPE(self);

	((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
	Py_DECREF(type);
}

static void progress_dealloc(struct progress *self)
{
	Py_DECREF(self->report);
	Py_DECREF(self->note);
	Py_XDECREF(self->type);
	Py_XDECREF(self->value);
	Py_XDECREF(self->traceback);
	free_instance(&self->base);
}

static PyObject *progress_address(struct progress *self, PyObject *)
{
	return PyLong_FromVoidPtr(&self->hooks);
}

static PyObject *progress_reraise(struct progress *self, PyObject *)
{
	if (!self->type)
		Py_RETURN_NONE;
	PyErr_Restore(self->type, self->value, self->traceback);
	self->type = self->value = self->traceback = NULL;
	return NULL;
}

/**
 * struct handle - the base class of hrpinn.Model
 * @base: the object's header
 * @runner: NULL once it is closed
 * @lock: held while @runner is in use
 * @holder: the thread that holds it, or 0; read and written under the GIL
 * @states: how many the model has
 * @inputs: likewise
 * @outputs: likewise
 * @untrained: its residual is taken as zero, which a rollout warns of
 * @shape: of a state, for numpy.empty()
 * @checked: the step has been checked once
 */
struct handle {
	PyObject base;
	struct hrpinn_runner *runner;
	PyThread_type_lock lock;
	unsigned long holder;
	Py_ssize_t states, inputs, outputs;
	bool untrained;
	PyObject *shape;
	bool checked;
};

static void unlock(struct handle *self)
{
	self->holder = 0;
	PyThread_release_lock(self->lock);
}

static bool is_open(const struct handle *self)
{
	if (!self->runner)
		PyErr_SetString(PyExc_ValueError, "the model is closed");
	return self->runner;
}

static bool lock(struct handle *self)
{
	unsigned long thread = PyThread_get_thread_ident();
	bool taken;

	if (!is_open(self))
		return false;
	if (self->holder == thread) {
		PyErr_SetString(PyExc_RuntimeError, "the model is busy with an unfinished call");
		return false;
	}
	taken = PyThread_acquire_lock(self->lock, NOWAIT_LOCK);
	while (!taken) {
		PyThreadState *saved = PyEval_SaveThread();

		taken = PyThread_acquire_lock_timed(self->lock, -1, true) == PY_LOCK_ACQUIRED;
		PyEval_RestoreThread(saved);
		if (!taken && PyErr_CheckSignals())
			return false;
	}
	self->holder = thread;
	if (!is_open(self))
		unlock(self);
	return self->runner;
}

static PyObject *handle_attach(struct handle *self, PyObject *address)
{
	struct hrpinn_model_info model = {};

	if (self->lock)
		return PyErr_Format(PyExc_RuntimeError, "the model has a runner already");
	self->lock = PyThread_allocate_lock();
	if (!self->lock)
		return PyErr_NoMemory();
	self->runner = PyLong_AsVoidPtr(address);
	if (!is_open(self))
		return NULL;
	self->states = hrpinn_runner_info(self->runner)->states;
	self->inputs = hrpinn_runner_info(self->runner)->inputs;
	self->outputs = hrpinn_runner_info(self->runner)->outputs;
	if (hrpinn_runner_model(self->runner))
		hrpinn_model_info(hrpinn_runner_model(self->runner), &model);
	self->untrained = model.untrained;
	self->shape = PyLong_FromSsize_t(self->states);
	return self->shape ? Py_NewRef(Py_None) : NULL;
}

static PyObject *handle_acquire(struct handle *self, PyObject *)
{
	return lock(self) ? PyLong_FromVoidPtr(self->runner) : NULL;
}

static PyObject *handle_release(struct handle *self, PyObject *)
{
	if (self->holder == PyThread_get_thread_ident())
		unlock(self);
	Py_RETURN_NONE;
}

static PyObject *handle_close(struct handle *self, PyObject *)
{
	if (!self->runner)
		Py_RETURN_NONE;
	if (!lock(self))
		return NULL;
	hrpinn_runner_close(self->runner);
	self->runner = NULL;
	unlock(self);
	Py_RETURN_NONE;
}

static void handle_dealloc(struct handle *self)
{
	hrpinn_runner_close(self->runner);
	if (self->lock)
		PyThread_free_lock(self->lock);
	Py_XDECREF(self->shape);
	free_instance(&self->base);
}

/* Takes a contiguous array of doubles and nothing else. Leaves no exception. */
static bool view_doubles(PyObject *object, Py_buffer *view)
{
	if ((PyObject *)Py_TYPE(object) != numpy_array) /* a subclass may have a mask */
		return false;
	if (PyObject_GetBuffer(object, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)) {
		PyErr_Clear();
		return false;
	}
	if (!strcmp(view->format, "d"))
		return true;
	PyBuffer_Release(view);
	return false;
}

/* Copies @count numbers from an array or a list of floats, and says whether that is what it was. */
static bool copy_plain(PyObject *object, double *values, Py_ssize_t count)
{
	bool plain = false;
	Py_buffer view;

	if (view_doubles(object, &view)) {
		plain = view.ndim == 1 && view.shape[0] == count;
		if (plain)
			memcpy(values, view.buf, view.len);
		PyBuffer_Release(&view);
	} else if (PyList_CheckExact(object) && PyList_Size(object) == count) {
		plain = true;
		for (Py_ssize_t i = 0; i < count && plain; i++) {
			PyObject *item = PyList_GetItem(object, i);

			plain = PyFloat_Check(item);
			values[i] = plain ? PyFloat_AsDouble(item) : 0;
		}
	}
	return plain || (!count && object == Py_None);
}

/* Any other spelling goes through the subclass's method @convert, which also words the errors. */
static bool read_vector(struct handle *self, const char *convert, PyObject *object, double *values,
			Py_ssize_t count)
{
	PyObject *array;
	bool read;

	if (copy_plain(object, values, count))
		return true;
	array = PyObject_CallMethod(&self->base, convert, "(O)", object);
	read = array && copy_plain(array, values, count);
	if (array && !read)
		PyErr_Format(PyExc_TypeError, "%s() gave no array of %zd doubles", convert, count);
	Py_XDECREF(array);
	return read;
}

static int take_step(struct handle *self, double *state, const double *inputs)
{
	struct hrpinn_runner *runner = self->runner;
	bool brief = self->checked && hrpinn_runner_program(runner) &&
		     hrpinn_runner_info(runner)->cost < SHORT_STEP_CYCLES;
	PyThreadState *saved = brief ? NULL : PyEval_SaveThread();
	int ret = self->checked ? 0 : hrpinn_runner_check_step(runner, state, inputs);

	self->checked = !ret;
	ret = ret ?: hrpinn_runner_step(runner, state, inputs, NULL);
	if (saved)
		PyEval_RestoreThread(saved);
	return ret;
}

static PyObject *step_from(struct handle *self, PyObject *state, PyObject *inputs)
{
	Py_ssize_t states = self->states, count = self->inputs;
	PyObject *next = PyObject_CallFunctionObjArgs(numpy_empty, self->shape, NULL);
	double held[count + 1];
	bool taken = false;
	Py_buffer view;

	if (next && !PyObject_GetBuffer(next, &view, PyBUF_WRITABLE)) {
		if (read_vector(self, "_state", state, view.buf, states) &&
		    read_vector(self, "_input_row", inputs, held, count) && lock(self)) {
			int ret = take_step(self, view.buf, held);

			unlock(self);
			taken = !ret || raise_error(ret);
		}
		PyBuffer_Release(&view);
	}
	if (!taken)
		Py_CLEAR(next);
	return next;
}

static PyObject *handle_step(struct handle *self, PyObject *args, PyObject *keywords)
{
	static const char *const names[] = { "state", "inputs", NULL };
	PyObject *state, *inputs = Py_None;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O:step", (char **)names, &state,
					 &inputs) ||
	    !is_open(self))
		return NULL;
	return step_from(self, state, inputs);
}

static int check_start(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run)
{
	int ret = hrpinn_runner_start(runner, run->state);

	if (ret || !(run->flags & HRPINN_CHECK_RANGE) || !run->steps)
		return ret;
	return hrpinn_runner_check_step(runner, run->state, run->inputs);
}

/* Gives @rows, after the subclass has raised or warned of whatever is amiss. */
static PyObject *roll_out(struct handle *self, struct hrpinn_trajectory *run, PyObject *rows)
{
	struct hrpinn_result result = {};
	PyThreadState *saved;
	int ret;

	if (!lock(self))
		return NULL;
	saved = PyEval_SaveThread();
	ret = check_start(self->runner, run) ?:
		      hrpinn_runner_rollout(self->runner, run, &interruptible, &result);
	PyEval_RestoreThread(saved);
	unlock(self);
	if (PyErr_Occurred())
		return NULL;
	if (!ret && !result.out_of_range && !self->untrained)
		return Py_NewRef(rows);
	return PyObject_CallMethod(&self->base, "_conclude", "OiKi", rows, ret,
				   (unsigned long long)result.rows, result.out_of_range);
}

static long long plain_count(PyObject *number)
{
	int overflow;

	return PyLong_CheckExact(number) ? PyLong_AsLongLongAndOverflow(number, &overflow) : -1;
}

/* Completes @run if these three need no conversion. Then the caller releases @view. */
static bool plan_plainly(struct hrpinn_trajectory *run, Py_ssize_t width, PyObject *inputs,
			 PyObject *steps, PyObject *every, Py_buffer *view)
{
	long long count = plain_count(steps), stride = every ? plain_count(every) : 1;

	if (count < 0 || count > (long long)HRPINN_MAX_STEPS || stride < 1)
		return false;
	run->steps = count;
	run->every = stride;
	if (!width && inputs == Py_None)
		return true;
	if (!view_doubles(inputs, view))
		return false;
	run->inputs = view->buf;
	run->input_rows = view->ndim == 2 ? view->shape[0] : 1;
	if (view->ndim && view->ndim <= 2 && view->shape[view->ndim - 1] == width &&
	    (run->input_rows == 1 || run->input_rows >= MAX(run->steps, 1)))
		return true;
	PyBuffer_Release(view);
	return false;
}

static bool plan(struct handle *self, struct hrpinn_trajectory *run, Py_ssize_t width,
		 PyObject *inputs, PyObject *steps, PyObject *every, Py_buffer *view)
{
	PyObject *plain;
	bool planned;

	if (plan_plainly(run, width, inputs, steps, every, view))
		return true;
	plain = PyObject_CallMethod(&self->base, "_plan", every ? "OOO" : "OO", inputs, steps,
				    every);
	planned = plain && PyArg_ParseTuple(plain, "OOO", &inputs, &steps, &every) &&
		  plan_plainly(run, width, inputs, steps, every, view);
	if (!planned && !PyErr_Occurred())
		PyErr_SetString(PyExc_TypeError, "_plan() gave no plain arguments");
	Py_XDECREF(plain);
	return planned;
}

static PyObject *handle_rollout(struct handle *self, PyObject *args, PyObject *keywords)
{
	static const char *const names[] = { "state", "inputs", "steps", "every", "check", NULL };
	PyObject *state = Py_None, *given = Py_None, *steps = Py_None, *every = NULL;
	PyObject *rows, *result = NULL;
	Py_buffer inputs = {}, room;
	int check = true;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OOO$Op:rollout", (char **)names, &state,
					 &given, &steps, &every, &check) ||
	    !is_open(self))
		return NULL;

	double start[self->states + 1];
	struct hrpinn_trajectory run = {
		.state = start, .flags = HRPINN_FIRST_ROW | (check ? HRPINN_CHECK_RANGE : 0)
	};

	if (!read_vector(self, "_state", state, start, self->states))
		return NULL;
	for (Py_ssize_t i = 0; i < self->states; i++)
		if (isnan(start[i]))
			return PyErr_Format(input_error,
					    "state: element %zd is nan, which is not finite", i);
	if (!plan(self, &run, self->inputs, given, steps, every, &inputs))
		return NULL;
	rows = PyObject_CallFunction(numpy_empty, "((Kn))",
				     (unsigned long long)(run.steps / run.every + 1),
				     self->states + self->outputs);
	if (rows && !PyObject_GetBuffer(rows, &room, PyBUF_WRITABLE)) {
		run.rows = room.buf;
		result = roll_out(self, &run, rows);
		PyBuffer_Release(&room);
	}
	PyBuffer_Release(&inputs);
	Py_XDECREF(rows);
	return result;
}

#define METHOD(name, function, flags, doc) \
	{ name, (PyCFunction)(void (*)(void))(function), flags, doc }

static PyMethodDef progress_methods[] = { METHOD("address", progress_address, METH_NOARGS, NULL),
					  METHOD("reraise", progress_reraise, METH_NOARGS, NULL),
					  {} };

static PyMethodDef handle_methods[] = {
	METHOD("step", handle_step, METH_VARARGS | METH_KEYWORDS,
	       "step($self, state, inputs=None)\n--\n\nThe state one step later, under held inputs."),
	METHOD("rollout", handle_rollout, METH_VARARGS | METH_KEYWORDS,
	       "rollout($self, state=None, inputs=None, steps=None, *, every=1, check=True)\n--\n\n"
	       "The start and every `every`-th step after it, as rows of states and then outputs.\n\n"
	       "`inputs` is one row, which is held, or a row for each step. Without `steps`, there\n"
	       "is one row out for each row in. `check=False` leaves out the checks of the step's\n"
	       "length and of the trained range, for an optimiser's inner loop."),
	METHOD("close", handle_close, METH_NOARGS,
	       "close($self)\n--\n\nFrees the model now. Any later call raises ValueError."),
	METHOD("_attach", handle_attach, METH_O, NULL),
	METHOD("_acquire", handle_acquire, METH_NOARGS, NULL),
	METHOD("_release", handle_release, METH_NOARGS, NULL),
	{}
};

static PyType_Spec types[] = {
	{ "hrpinn._core.Progress", sizeof(struct progress), 0, Py_TPFLAGS_DEFAULT,
	  (PyType_Slot[]){ { Py_tp_new, progress_new },
			   { Py_tp_dealloc, progress_dealloc },
			   { Py_tp_methods, progress_methods },
			   {} } },
	{ "hrpinn._core.Handle", sizeof(struct handle), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
	  (PyType_Slot[]){ { Py_tp_new, PyType_GenericNew },
			   { Py_tp_dealloc, handle_dealloc },
			   { Py_tp_methods, handle_methods },
			   {} } },
};

static PyObject *import_from(const char *name, const char *attribute)
{
	PyObject *module = PyImport_ImportModule(name);
	PyObject *object = module ? PyObject_GetAttrString(module, attribute) : NULL;

	Py_XDECREF(module);
	return object;
}

static int fill_module(PyObject *module)
{
	Dl_info library;

	numpy_array = import_from("numpy", "ndarray");
	numpy_empty = numpy_array ? import_from("numpy", "empty") : NULL;
	make_error = numpy_empty ? import_from("hrpinn.errors", "error_for") : NULL;
	input_error = make_error ? import_from("hrpinn.errors", "InputError") : NULL;
	if (!input_error)
		return -1;
	for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++) {
		PyObject *type = PyType_FromSpec(&types[i]);
		int ret = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;

		Py_XDECREF(type);
		if (ret)
			return ret;
	}
	dladdr(hrpinn_model_read, &library);
	return PyModule_AddStringConstant(module, "version", HRPINN_VERSION) ?:
		       PyModule_AddObject(module, "library",
					  PyUnicode_DecodeFSDefault(library.dli_fname));
}

PyMODINIT_FUNC PyInit__core(void)
{
	static PyModuleDef_Slot slots[] = { { Py_mod_exec, fill_module }, {} };
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, "hrpinn._core", .m_slots = slots };

	return PyModuleDef_Init(&module);
}
