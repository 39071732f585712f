// The wheel's stand-in for clang. It links clang's front end statically and the plugin dynamically,
// so the plugin is registered already, and takes over once the command line has been parsed.

#include "clang/Basic/Version.h"
#include "clang/Frontend/FrontendActions.h"
#include "clang/Tooling/Tooling.h"

namespace {

/// `ToolInvocation` would continue after an invalid option, and so parse in another configuration.
class ExitOnError : public clang::DiagnosticConsumer {
  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic &diagnostic) override {
    if (level < clang::DiagnosticsEngine::Error)
      return;
    llvm::SmallString<128> message;
    diagnostic.FormatDiagnostic(message);
    llvm::errs() << "error: " << message << '\n';
    std::_Exit(1);
  }
};

} // namespace

int main(int argumentCount, char **argumentValues) {
  std::vector<std::string> arguments(argumentValues, argumentValues + argumentCount);
  if (arguments.size() == 2 && arguments[1] == "--version") {
    llvm::outs() << clang::getClangFullVersion() << '\n';
    return 0;
  }
  // The driver finds clang's own headers relative to this path.
  arguments[0] = llvm::sys::fs::getMainExecutable(argumentValues[0], nullptr);
  const auto files = llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions());
  clang::tooling::ToolInvocation invocation(arguments, std::make_unique<clang::SyntaxOnlyAction>(),
                                            files.get());
  ExitOnError diagnostics;
  invocation.setDiagnosticConsumer(&diagnostics);
  return invocation.run() ? 0 : 1;
}
