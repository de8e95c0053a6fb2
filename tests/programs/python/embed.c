// A program that embeds Python, which calls back into it.
#include <Python.h>

__attribute__((noinline)) static PyObject* host_calls(PyObject* self, PyObject* function) {
  PyObject* result = PyObject_CallObject(function, NULL);
  __asm__ volatile("");
  return result;
}

int main(int count, char** words) {
  static PyMethodDef method = {"host_calls", host_calls, METH_O};
  Py_Initialize();
  PyObject_SetAttrString(PyImport_AddModule("__main__"), "host_calls",
                         PyCFunction_New(&method, NULL));
  return PyRun_SimpleString(
      "import posix\n"
      "def inner(): posix.getppid()\n"
      "def outer(): host_calls(inner)\n"
      "sum(range(3000000))\n"
      "outer()\n");
}
