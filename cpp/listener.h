#pragma once

#include "tables.h"

#include "clang/Lex/PPCallbacks.h"

namespace cudaxform {

/// Records what the preprocessor does in the project's files.
class Listener : public clang::PPCallbacks {
public:
  explicit Listener(Tables &tables) : tables(tables) {}

  void lexed(const clang::Token &token);
  /// Adds the nodes for macros and includes, whose tokens follow all that the parser saw.
  void finish();
  /// Whether a function-like macro of this name would have changed what was read.
  bool couldInvoke(const clang::IdentifierInfo *name) const { return invocable.contains(name); }

  void FileChanged(clang::SourceLocation location, FileChangeReason reason,
                   clang::SrcMgr::CharacteristicKind kind, clang::FileID previous) override;
  void SourceRangeSkipped(clang::SourceRange range, clang::SourceLocation endif) override;
  void InclusionDirective(clang::SourceLocation hash, const clang::Token &keyword,
                          llvm::StringRef name, bool angled, clang::CharSourceRange nameRange,
                          clang::OptionalFileEntryRef file, llvm::StringRef searchPath,
                          llvm::StringRef relativePath, const clang::Module *module, bool imported,
                          clang::SrcMgr::CharacteristicKind kind) override;
  void MacroDefined(const clang::Token &name, const clang::MacroDirective *directive) override;
  void MacroExpands(const clang::Token &name, const clang::MacroDefinition &macro,
                    clang::SourceRange range, const clang::MacroArgs *arguments) override;
  void MacroUndefined(const clang::Token &name, const clang::MacroDefinition &macro,
                      const clang::MacroDirective *directive) override;
  void Defined(const clang::Token &name, const clang::MacroDefinition &macro,
               clang::SourceRange range) override;
  void Ifdef(clang::SourceLocation hash, const clang::Token &name,
             const clang::MacroDefinition &macro) override;
  void Ifndef(clang::SourceLocation hash, const clang::Token &name,
              const clang::MacroDefinition &macro) override;

private:
  struct Mention {
    Kind kind;
    Token token;
    uint32_t symbol;
    bool takesArguments = false;
  };

  /// Several system headers define `SEEK_SET` alike, and the last may be one that is only
  /// preloaded.
  clang::SourceLocation firstDefinition(const clang::Token &name,
                                        const clang::MacroInfo &macro) const;
  void mention(Kind kind, const clang::Token &name, const clang::MacroInfo *macro);

  Tables &tables;
  bool inProject = false;
  const clang::IdentifierInfo *lastWord = nullptr;
  llvm::DenseSet<const clang::IdentifierInfo *> invocable;
  std::vector<Mention> mentions;
  llvm::DenseSet<clang::SourceLocation> mentioned;
  llvm::DenseMap<std::pair<const clang::IdentifierInfo *, const clang::MacroInfo *>, uint32_t>
      macros;
};

} // namespace cudaxform
