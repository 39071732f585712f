#include "bytes.h"
#include "errors.h"
#include "files.h"
#include "lambdas.h"
#include "listener.h"
#include "loaded.h"
#include "shim.h"

#include "cudaxform-plugin/src/bridge.rs.h"

#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendActions.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "clang/Serialization/ASTReader.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace clang;

namespace cudaxform {
namespace {

thread_local bool insideParse = false;
bool hasCrashed = false;

/// Tells the reader of every path that the parse depends on, absent ones included.
class WatchedFiles : public llvm::vfs::ProxyFileSystem {
public:
  explicit WatchedFiles(Reader &reader)
      : ProxyFileSystem(llvm::vfs::getRealFileSystem()), reader(reader) {}

  llvm::ErrorOr<llvm::vfs::Status> status(const Twine &path) override {
    reader.probed(slice(path.str()));
    return ProxyFileSystem::status(path);
  }

  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(const Twine &path) override {
    reader.probed(slice(path.str()));
    return ProxyFileSystem::openFileForRead(path);
  }

private:
  Reader &reader;
};

class ErrorRecorder : public DiagnosticConsumer {
public:
  ErrorRecorder(Unit &unit, Reader &reader) : unit(unit), reader(reader) {}

  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic &diagnostic) override {
    if (level < DiagnosticsEngine::Error)
      return;
    reader.erred();
    SmallString<128> message;
    diagnostic.FormatDiagnostic(message);
    ParseError error{};
    error.id = getDiagnosticName(diagnostic.getID());
    error.message = rust::String::lossy(message.data(), message.size());
    if (tables && diagnostic.getLocation().isValid()) {
      const SourceLocation location = tables->sources.getFileLoc(diagnostic.getLocation());
      const SourceLocation instantiation =
          compiler->hasSema() ? findInstantiation(compiler->getSema(), *tables) : SourceLocation();
      error.span = tables->span(location, 0);
      error.is_instantiated = instantiation.isValid();
      error.origin =
          tables->span(error.is_instantiated ? instantiation : findInclusion(location, *tables), 0);
    }
    unit.errors.push_back(std::move(error));
  }

  Unit &unit;
  Reader &reader;
  std::optional<Tables> tables;
  const CompilerInstance *compiler = nullptr;
};

class Consumer : public ASTConsumer {
public:
  Consumer(SourceManager &sources, Loaded &loaded) : sources(sources), loaded(loaded) {}

  bool shouldSkipFunctionBody(Decl *function) override {
    return sources.isInSystemHeader(function->getLocation());
  }

  /// A library's template may use a builtin of nvcc. Clang then rejects its instance, and with that
  /// each caller in turn, though the declaration is all that they need.
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *declaration : group)
      if (auto *function = dyn_cast<FunctionDecl>(declaration))
        if (function->isInvalidDecl() && function->isTemplateInstantiation() &&
            !function->getDeclaredReturnType()->getContainedAutoType() &&
            sources.isInSystemHeader(function->getLocation()))
          function->setInvalidDecl(false);
    return true;
  }

  ASTDeserializationListener *GetASTDeserializationListener() override { return &loaded; }
  ASTMutationListener *GetASTMutationListener() override { return &loaded; }

private:
  SourceManager &sources;
  Loaded &loaded;
};

/// Lets plain C++ hold launches: the reader spells chevrons as these words, which the lexer
/// turns into the tokens that the parser knows, without CUDA's checks of host against device.
void teachChevrons(Preprocessor &preprocessor) {
  IdentifierTable &words = preprocessor.getIdentifierTable();
  words.get("__cudaxform_open", tok::lesslessless);
  words.get("__cudaxform_close", tok::greatergreatergreater);
  words.get("__noinline__", tok::kw___noinline__);
}

/// No warning is on. After `diagnostic`, clang looks up its state for each possible warning, and
/// `system_header` would turn a header of the project into a library's.
void ignoreDiagnosticPragmas(Preprocessor &preprocessor) {
  for (const char *space : {"GCC", "clang"})
    for (const char *name : {"diagnostic", "system_header"}) {
      auto handler = std::make_unique<EmptyPragmaHandler>(name);
      preprocessor.RemovePragmaHandler(space, handler.get());
      preprocessor.AddPragmaHandler(space, handler.release());
    }
}

void findConfigurationCall(ASTContext &context) {
  if (!context.getcudaConfigureCallDecl())
    context.setcudaConfigureCallDecl(
        context.getTranslationUnitDecl()
            ->lookup(&context.Idents.get("__cudaPushCallConfiguration"))
            .find_first<FunctionDecl>());
}

/// How far the locations of the precompiled header have moved since it was written.
uint32_t shiftOfLocations(CompilerInstance &compiler) {
  const auto header = compiler.getASTReader();
  // From C++20 on, clang has a reader for modules even if nothing is loaded.
  if (!header || header->getModuleManager().size() == 0)
    return 0;
  return header->getModuleManager().getPrimaryModule().SLocEntryBaseOffset - 2;
}

/// Runs `Base` on the reader's text, after the prelude, and records what it sees.
template <class Base> class Recording : public Base {
public:
  Recording(const ParseOptions &options, Reader &reader, ErrorRecorder &errors)
      : options(options), reader(reader), errors(errors) {}

private:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler,
                                                 StringRef file) override {
    std::vector<std::unique_ptr<ASTConsumer>> consumers;
    consumers.push_back(Base::CreateASTConsumer(compiler, file));
    if (!consumers.back())
      return nullptr;
    consumers.push_back(std::make_unique<Consumer>(compiler.getSourceManager(), loaded));
    consumers.push_back(std::make_unique<LambdaMarker>(compiler.getPreprocessor()));
    return std::make_unique<MultiplexConsumer>(std::move(consumers));
  }

  std::unique_ptr<Substituter> prepare(Preprocessor &preprocessor) {
    SourceManager &sources = preprocessor.getSourceManager();
    auto substituter = std::make_unique<Substituter>(preprocessor, reader);
    if (auto main = sources.getFileEntryRefForID(sources.getMainFileID())) {
      substituter->substitute(*main, /*isLibrary=*/false);
      sources.setMainFileID(sources.createFileID(*main, {}, SrcMgr::C_User));
    }
    preprocessor.setPredefines(preprocessor.getPredefines() + std::string(options.prelude));
    ignoreDiagnosticPragmas(preprocessor);
    if (!preprocessor.getLangOpts().CUDA)
      teachChevrons(preprocessor);
    return substituter;
  }

  void ExecuteAction() override {
    CompilerInstance &compiler = this->getCompilerInstance();
    Preprocessor &preprocessor = compiler.getPreprocessor();
    std::unique_ptr<Substituter> substituter = prepare(preprocessor);
    Tables &tables = errors.tables.emplace(errors.unit, preprocessor, options.borrowed,
                                           shiftOfLocations(compiler));
    auto owned = std::make_unique<Listener>(tables);
    Listener &listener = *owned;
    preprocessor.addPPCallbacks(std::move(owned));
    auto ownedSwapper = std::make_unique<MacroSwapper>(preprocessor, options.swapped_macros);
    MacroSwapper &swapper = *ownedSwapper;
    preprocessor.addPPCallbacks(std::move(ownedSwapper));
    // The callbacks added last run first, and the others read the kind that this gives a file.
    preprocessor.addPPCallbacks(std::move(substituter));
    preprocessor.setTokenWatcher([&](const clang::Token &token) {
      if (token.is(tok::lesslessless))
        findConfigurationCall(compiler.getASTContext());
      // A parse that continues a precompiled header starts with the libraries' definitions.
      if (token.is(tok::eof) && !token.getEofData())
        swapper.selectDefinitions(/*forProject=*/false, token.getLocation());
      listener.lexed(token);
    });
    for (const std::string &value : compiler.getFrontendOpts().PluginArgs["counter"])
      preprocessor.setCounterValue(std::stoul(value));
    Base::ExecuteAction();
    if constexpr (std::is_same_v<Base, GeneratePCHAction>) {
      reader.set_counter(preprocessor.getCounterValue());
      for (const auto &word : preprocessor.getIdentifierTable())
        reader.met(slice(word.getKey()), listener.couldInvoke(word.getValue()));
      const std::vector<Located> tokens = tables.allTokens();
      reader.locate({tokens.data(), tokens.size()});
    }
    walk(compiler.getASTContext(), tables, loaded, options.library_bodies);
    listener.finish();
  }

  const ParseOptions &options;
  Reader &reader;
  ErrorRecorder &errors;
  Loaded loaded;
};

void createDiagnostics(CompilerInstance &compiler, ErrorRecorder &errors) {
#if LLVM_VERSION_MAJOR == 20 || LLVM_VERSION_MAJOR == 21
  compiler.createDiagnostics(*llvm::vfs::getRealFileSystem(), &errors, /*ShouldOwnClient=*/false);
#else
  compiler.createDiagnostics(&errors, /*ShouldOwnClient=*/false);
#endif
}

Unit runCompiler(const ParseOptions &options, Reader &reader) {
  Unit unit{};
  ErrorRecorder errors(unit, reader);
  CompilerInstance compiler;
  errors.compiler = &compiler;
  auto files = llvm::makeIntrusiveRefCnt<WatchedFiles>(reader);
#if LLVM_VERSION_MAJOR >= 22
  compiler.setVirtualFileSystem(files);
#endif
  createDiagnostics(compiler, errors);
  const std::vector<std::string> owned(options.arguments.begin(), options.arguments.end());
  if (!CompilerInvocation::CreateFromArgs(compiler.getInvocation(), pointers(owned),
                                          compiler.getDiagnostics()))
    return unit;
  createDiagnostics(compiler, errors);
  // After a fatal error clang would stop entering headers and instantiating templates.
  compiler.getDiagnostics().setFatalsAsError(true);
  compiler.getFrontendOpts().SkipFunctionBodies = options.library_bodies == LibraryBodies::Skipped;
#if LLVM_VERSION_MAJOR < 22
  compiler.createFileManager(files);
#endif
  if (compiler.getFrontendOpts().ProgramAction == frontend::GeneratePCH) {
    Recording<GeneratePCHAction> action(options, reader, errors);
    compiler.ExecuteAction(action);
  } else {
    Recording<SyntaxOnlyAction> action(options, reader, errors);
    compiler.ExecuteAction(action);
  }
  return unit;
}

} // namespace

bool parsing() { return insideParse; }
bool crashed() { return hasCrashed; }

Unit parse(const ParseOptions &options, Reader &reader) {
  const llvm::SaveAndRestore nested(insideParse, true);
  Unit unit{};
  // A crash in here must not take the user's compiler with it.
  llvm::CrashRecoveryContext::Enable();
  if (!llvm::CrashRecoveryContext().RunSafely([&] { unit = runCompiler(options, reader); })) {
    unit.errors.push_back({});
    unit.errors.back().message = "clang crashed while reading the file";
    hasCrashed = true;
  }
  return unit;
}

} // namespace cudaxform
