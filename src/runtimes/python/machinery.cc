#include "runtimes/python/machinery.h"

#include <re2/re2.h>

namespace cairn::python {

bool IsCallMachinery(std::string_view function) {
  static const RE2 kMachinery(
      // The loop, in each of its forms.
      "(_?PyEval_(Eval\\w*|Vector|Call\\w*)|_TAIL_CALL_\\w+|_Py(JIT|Tier2)_?(Entry|Interpreter)\\w*"
      "|"
      "_Py_jit_entry\\w*|"
      // Calls.
      "\\w*[Vv]ector[Cc]all\\w*|_?Py(Object|CFunction|Function|Method\\w*|Stack)_(Fast|MakeTp)?"
      "Call\\w*|"
      "_Py_\\w*Call\\w*StackRef\\w*|_PyCall\\w*StackRef\\w*|cfunction_call\\w*|"
      "call_(function|method|unbound|attribute)\\w*|do_call_core|function_code_fastcall|trace_call_"
      "function|"
      "object_vacall|callmethod|type_call|slot_\\w+|wrap(per)?(descr)?(_raw)?_call|wrap_\\w+|"
      // Steps of generators and coroutines.
      "_?(Py)?([Gg]en|Iter)_([Ss]end|iternext|throw)\\w*)"
      // What the compiler adds to the name of a part or a copy.
      "(\\..*)?");
  return RE2::FullMatch(re2::StringPiece(function.data(), function.size()), kMachinery);
}

}  // namespace cairn::python
