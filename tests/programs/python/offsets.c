// Prints what CPython's own headers say of each offset that Cairn uses.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include "internal/pycore_pystate.h"
#define MINOR PY_MINOR_VERSION
#if MINOR >= 9
#include "internal/pycore_interp.h"
#include "internal/pycore_runtime.h"
#endif
#if MINOR >= 11
#include "internal/pycore_frame.h"
#include "internal/pycore_moduleobject.h"
#endif
#if MINOR >= 14
#include "internal/pycore_interpframe.h"
#endif

#define VALUE(name, value) printf("%s %ld\n", #name, (long)(value))
#define AT(name, type, field) VALUE(name, offsetof(type, field))
#define PAST_HEAD(name, type, field) VALUE(name, offsetof(type, field) - sizeof(PyObject))

static void objects(void) {
  VALUE(head, sizeof(PyObject));
  PAST_HEAD(TYPE, PyObject, ob_type);
  PAST_HEAD(SIZE, PyASCIIObject, length);
  PAST_HEAD(SIZE, PyVarObject, ob_size);
  PAST_HEAD(SIZE, PyDictObject, ma_used);
  PAST_HEAD(BYTES, PyBytesObject, ob_sval);
  PAST_HEAD(TEXT_STATE, PyASCIIObject, state);
  PAST_HEAD(DICT_KEYS, PyDictObject, ma_keys);
  PAST_HEAD(DICT_VALUES, PyDictObject, ma_values);
  PAST_HEAD(SET_USED, PySetObject, used);
  PAST_HEAD(SET_MASK, PySetObject, mask);
  PAST_HEAD(SET_TABLE, PySetObject, table);
  PAST_HEAD(TYPE_SIZE, PyTypeObject, tp_basicsize);
  PAST_HEAD(TYPE_FLAGS, PyTypeObject, tp_flags);
  PAST_HEAD(TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
  VALUE(text_ascii, sizeof(PyASCIIObject));
  VALUE(text_other, sizeof(PyCompactUnicodeObject));
  PyASCIIObject text = {.state.kind = 1};
  unsigned state = 0;
  memcpy(&state, &text.state, sizeof state);
  VALUE(text_kind_shift, __builtin_ctz(state));
#if MINOR >= 11
  PAST_HEAD(MODULE_DICT, PyModuleObject, md_dict);
  AT(type_keys, PyHeapTypeObject, ht_cached_keys);
#endif
}

static void threads(void) {
  AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
  AT(interpreter_next, PyInterpreterState, next);
  AT(interpreter_id, PyInterpreterState, id);
  AT(gil_holder, struct _gil_runtime_state, last_holder);
  AT(gil_locked, struct _gil_runtime_state, locked);
  AT(thread_previous, PyThreadState, prev);
  AT(thread_next, PyThreadState, next);
  AT(thread_id, PyThreadState, thread_id);
#if MINOR <= 10
  AT(interpreter_threads, PyInterpreterState, tstate_head);
  AT(thread_frame, PyThreadState, frame);
#else
  AT(interpreter_threads, PyInterpreterState, threads.head);
#endif
#if MINOR <= 11
  AT(runtime_gil, _PyRuntimeState, ceval.gil);
  AT(interpreter_modules, PyInterpreterState, modules);
#else
  AT(interpreter_gil, PyInterpreterState, ceval.gil);
  AT(interpreter_modules, PyInterpreterState, imports.modules);
#endif
#if MINOR == 11 || MINOR == 12
  AT(thread_frame, PyThreadState, cframe);
  AT(loop_outer, _PyCFrame, previous);
  VALUE(loop_outer, offsetof(_PyCFrame, current_frame) + 8);
  AT(thread_frames_top, PyThreadState, datastack_top);
  VALUE(thread_frames_top, offsetof(PyThreadState, datastack_limit) - 8);
  VALUE(thread_frames_top, offsetof(PyThreadState, datastack_chunk) + 8);
#elif MINOR >= 13
  AT(thread_frame, PyThreadState, current_frame);
#endif
#if MINOR == 12
  AT(312_THREAD_EXCEPTIONS, PyThreadState, exc_info);
  AT(312_GENERATOR_EXCEPTIONS, PyGenObject, gi_exc_state);
  AT(312_EXCEPTIONS_PREVIOUS, _PyErr_StackItem, previous_item);
  AT(312_CODE_FRAME_WORDS, PyCodeObject, co_framesize);
  AT(312_CHUNK_FRAMES, _PyStackChunk, data);
#endif
}

static void frames(void) {
  AT(code_file, PyCodeObject, co_filename);
  AT(code_first_line, PyCodeObject, co_firstlineno);
  AT(code_flags, PyCodeObject, co_flags);
  AT(code_arguments, PyCodeObject, co_argcount);
#if MINOR <= 9
  AT(code_lines, PyCodeObject, co_lnotab);
#else
  AT(code_lines, PyCodeObject, co_linetable);
#endif
#if MINOR <= 10
  AT(code_name, PyCodeObject, co_name);
  AT(frame_previous, PyFrameObject, f_back);
  AT(frame_code, PyFrameObject, f_code);
  AT(frame_position, PyFrameObject, f_lasti);
  AT(frame_locals, PyFrameObject, f_localsplus);
  AT(frame_generator, PyFrameObject, f_gen);
#else
  AT(code_name, PyCodeObject, co_qualname);
  AT(code_instructions, PyCodeObject, co_code_adaptive);
  AT(code_first_shown, PyCodeObject, _co_firsttraceable);
  AT(frame_previous, _PyInterpreterFrame, previous);
  AT(frame_locals, _PyInterpreterFrame, localsplus);
  AT(frame_owner, _PyInterpreterFrame, owner);
  AT(generator_frame, PyCoroObject, cr_iframe);
#endif
#if MINOR == 11 || MINOR == 12
  AT(frame_code, _PyInterpreterFrame, f_code);
  AT(frame_position, _PyInterpreterFrame, prev_instr);
#elif MINOR >= 13
  AT(frame_code, _PyInterpreterFrame, f_executable);
  AT(frame_position, _PyInterpreterFrame, instr_ptr);
#endif
#if MINOR >= 12
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
  AT(frame_copy, _PyInterpreterFrame, tlbc_index);
  AT(code_copies, PyCodeObject, co_tlbc);
#endif
}

int main(void) {
  objects();
  threads();
  frames();
}
