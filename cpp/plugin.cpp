#include "bytes.h"
#include "shim.h"

#include "cudaxform-plugin/src/bridge.rs.h"
#include "cudaxform-plugin/src/entry.rs.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "clang/Frontend/Utils.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "clang/Rewrite/Core/Rewriter.h"
#include "llvm/Support/Signals.h"
#if LLVM_VERSION_MAJOR >= 22
#include "clang/Driver/CreateInvocationFromArgs.h"
#endif

using namespace clang;

namespace cudaxform {
namespace {

rust::Vec<rust::String> strings(const std::vector<std::string> &texts) {
  rust::Vec<rust::String> converted;
  for (const std::string &text : texts)
    converted.push_back(rust::String::lossy(text));
  return converted;
}

/// The options that bear on parsing, as the host pass has them, whichever pass this is.
std::vector<std::string> hostArguments(const CompilerInvocation &current,
                                       DiagnosticsEngine &diagnostics) {
  CompilerInvocation host;
  // Only parsing a command line gives every option its default.
  CompilerInvocation::CreateFromArgs(host, {"-fsyntax-only"}, diagnostics);
  host.getFrontendOpts().Inputs.clear();
  host.getLangOpts() = current.getLangOpts();
  host.getTargetOpts() = current.getTargetOpts();
  host.getHeaderSearchOpts() = current.getHeaderSearchOpts();
  host.getPreprocessorOpts() = current.getPreprocessorOpts();
  host.getCodeGenOpts().OptimizationLevel = current.getCodeGenOpts().OptimizationLevel;
  host.getLangOpts().CUID.clear();
  const FrontendOptions &frontend = current.getFrontendOpts();
  host.getFrontendOpts().DashX = frontend.Inputs.front().getKind();
  host.getFrontendOpts().AuxTriple = frontend.AuxTriple;
  // HIP is parsed only to check a port, in the pass that the driver selects.
  if (host.getLangOpts().CUDAIsDevice && !host.getLangOpts().HIP) {
    TargetOptions &target = host.getTargetOpts();
    host.getLangOpts().CUDAIsDevice = false;
    std::swap(target.Triple, host.getFrontendOpts().AuxTriple);
    target.CPU = frontend.AuxTargetCPU.value_or("");
    target.FeaturesAsWritten = frontend.AuxTargetFeatures.value_or(std::vector<std::string>());
  }
  return host.getCC1CommandLine();
}

/// Shows messages against the text on disk, not the rewritten text that clang goes on to read.
void show(CompilerInstance &compiler, const rust::Vec<Message> &messages) {
  SourceManager &sources = compiler.getSourceManager();
  DiagnosticsEngine &diagnostics = compiler.getDiagnostics();
  llvm::StringMap<FileID> copies;
  for (const Message &message : messages) {
    FileID &copy = copies[view(message.path)];
    if (copy.isInvalid())
      if (auto text = llvm::MemoryBuffer::getFile(view(message.path)))
        copy = sources.createFileID(std::move(*text));
    const auto level = message.level == Level::Error     ? DiagnosticsEngine::Error
                       : message.level == Level::Warning ? DiagnosticsEngine::Warning
                       : message.level == Level::Remark  ? DiagnosticsEngine::Remark
                                                         : DiagnosticsEngine::Note;
    diagnostics.Report(copy.isValid() ? sources.getComposedLoc(copy, message.offset)
                                      : SourceLocation(),
                       diagnostics.getCustomDiagID(level, "%0"))
        << view(message.text);
  }
}

void substitute(CompilerInstance &compiler, const Replacement &replacement) {
  SourceManager &sources = compiler.getSourceManager();
  auto file = compiler.getFileManager().getOptionalFileRef(view(replacement.path));
  if (!file)
    return;
  sources.overrideFileContents(*file, buffer(replacement.text, file->getName()));
  // The main file's range of locations was sized for the old text.
  if (auto main = sources.getFileEntryRefForID(sources.getMainFileID()); main && *main == *file)
    sources.setMainFileID(sources.createFileID(*main, {}, SrcMgr::C_User));
}

/// Names the rule files to `-MD`, after the source file and its headers.
class RuleDependencies : public ASTConsumer {
public:
  RuleDependencies(CompilerInstance &compiler, rust::Vec<rust::String> paths)
      : compiler(compiler), paths(std::move(paths)) {}

  void HandleTranslationUnit(ASTContext & /*context*/) override {
    if (PPCallbacks *callbacks = compiler.getPreprocessor().getPPCallbacks())
      for (const rust::String &path : paths)
        callbacks->HasInclude({}, view(path), /*IsAngled=*/false,
                              compiler.getFileManager().getOptionalFileRef(view(path)),
                              SrcMgr::C_User);
  }

private:
  CompilerInstance &compiler;
  rust::Vec<rust::String> paths;
};

class Plugin : public PluginASTAction {
  // The only method that clang also calls under `-E`.
  ActionType getActionType() override {
    reject_cached_preprocessing();
    return AddBeforeMainAction;
  }

  bool ParseArgs(const CompilerInstance & /*compiler*/,
                 const std::vector<std::string> &arguments) override {
    options = arguments;
    return !parsing();
  }

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler,
                                                 StringRef file) override {
    Response response =
        respond({strings(options),
                 strings(hostArguments(compiler.getInvocation(), compiler.getDiagnostics())),
                 rust::String::lossy(file.str()), bool(compiler.getLangOpts().CUDAIsDevice),
                 compiler.getFrontendOpts().ProgramAction == frontend::ParseSyntaxOnly});
    show(compiler, response.messages);
    // Clang's own way out could hang on what the crash left behind.
    if (crashed() && compiler.getDiagnostics().hasErrorOccurred()) {
      llvm::sys::RunInterruptHandlers();
      std::_Exit(1);
    }
    for (const Replacement &replacement : response.replacements)
      substitute(compiler, replacement);
    return std::make_unique<RuleDependencies>(compiler, std::move(response.rule_files));
  }

  std::vector<std::string> options;
};

const FrontendPluginRegistry::Add<Plugin> registration("cudaxform", "rewrite CUDA from TOML rules");

} // namespace

rust::Vec<rust::String> drive(rust::Slice<const rust::String> arguments) {
  std::vector<std::string> words(arguments.begin(), arguments.end());
#if LLVM_VERSION_MAJOR >= 21
  DiagnosticOptions settings;
#else
  auto *settings = new DiagnosticOptions;
#endif
  CreateInvocationOptions options;
  options.Diags = new DiagnosticsEngine(new DiagnosticIDs, settings, new IgnoringDiagConsumer);
  const auto invocation = createInvocation(pointers(words), options);
  if (!invocation || options.Diags->hasErrorOccurred())
    return {};
  return strings(hostArguments(*invocation, *options.Diags));
}

rust::Vec<uint8_t> commit(rust::Slice<const uint8_t> original, rust::Slice<const Edit> edits) {
  const std::string text = view(original).str();
  SourceManagerForFile file("original", text);
  const FileID id = file.get().getMainFileID();
  const LangOptions language;
  Rewriter rewriter(file.get(), language);
  for (const Edit &edit : edits)
    rewriter.ReplaceText(file.get().getComposedLoc(id, edit.offset), edit.length, view(edit.text));
  rust::Vec<uint8_t> result;
  llvm::copy(rewriter.getEditBuffer(id), std::back_inserter(result));
  return result;
}

} // namespace cudaxform
