#include "runtimes/machinery.h"

#include <re2/re2.h>

namespace cairn {
namespace {

constexpr std::string_view kOfPython =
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
    "_?(Py)?([Gg]en|Iter)_([Ss]end|iternext|throw)\\w*)";

constexpr std::string_view kOfV8 =
    "Builtins_(InterpreterEntryTrampoline|InterpreterEnterAt\\w+|JS(Construct|RunMicrotasks)?"
    "Entry\\w*|"
    "JS(Builtins)?ConstructStub\\w*|InterpreterPushArgs\\w+|(Call|Construct)\\w*|CEntry\\w*|"
    "Adaptor\\w+)|v8::(internal::)?(Execution::\\w+|Function::Call|\\(anonymous "
    "namespace\\)::Invoke\\w*)"
    "(\\(.*)?";

constexpr std::string_view kOfRuby =
    "(rb_)?vm_(exec\\w*|sendish|send|opt_send_without_block|call\\w*|invoke\\w*|yield\\w*)|"
    "jit_exec\\w*|invoke_\\w*block\\w*|rb_yield\\w*|rb_(funcall|call0)\\w*|(ractor_safe_)?call_"
    "cfunc_\\w+";

constexpr std::string_view kOfPhp =
    "execute_ex|zend_(execute|call_function|call_known_\\w+|generator_resume)|ZEND_DO_\\w*CALL\\w*";

constexpr std::string_view kOfPerl =
    "Perl_(runops_\\w+|pp_entersub|call_sv|rpp_invoke_xs)|S_(docatch|run_body)";

}  // namespace

bool IsCallMachinery(ModuleKind language, std::string_view function) {
  // The compiler may add to the name of a part or a copy.
  const auto compile = [](std::string_view names) {
    return RE2("(" + std::string(names) + ")(\\..*)?");
  };
  // In the order of kLanguages. A JVM's machinery is generated code.
  static const std::array<RE2, kLanguages.size()> kPatterns = {
      compile(kOfPython), compile("\\b\\B"), compile(kOfV8),
      compile(kOfRuby),   compile(kOfPhp),   compile(kOfPerl)};
  return RE2::FullMatch(re2::StringPiece(function.data(), function.size()),
                        kPatterns.at(LanguageIndexOf(language)));
}

}  // namespace cairn
