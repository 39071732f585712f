#pragma once

#include "cudaxform-facts/src/bridge.rs.h"

#include "clang/AST/ASTContext.h"
#include "clang/AST/TypeOrdering.h"
#include "clang/Lex/Preprocessor.h"

namespace cudaxform {

class Loaded;

template <class Flag> uint16_t bit(Flag flag, bool set = true) {
  return set ? static_cast<uint16_t>(flag) : 0;
}

/// Stores clang's objects in a Unit, each once, and answers with their indices.
class Tables {
public:
  /// `borrowed` are the tokens of the preamble, in order; its locations have moved by `shift`.
  Tables(Unit &unit, clang::Preprocessor &preprocessor, rust::Slice<const Located> borrowed,
         uint32_t shift);

  uint32_t text(llvm::StringRef text);
  uint32_t space(clang::FileID id);
  Span span(clang::SourceLocation location, unsigned length);
  Span span(clang::SourceLocation token);
  uint32_t symbol(const clang::NamedDecl *declaration);
  uint32_t symbol(SymbolKind kind, llvm::StringRef name, llvm::StringRef qualifiedName,
                  clang::SourceLocation location);
  uint32_t type(clang::QualType type, const clang::ASTContext &context);
  /// Records the template arguments of an instance. Returns the text of its name.
  uint32_t instance(const clang::NamedDecl *declaration, const clang::ASTContext &context);

  void addToken(const clang::Token &token);
  /// The recorded token at a location, or 0.
  uint32_t token(clang::SourceLocation location) const;
  std::vector<Located> allTokens() const;

  bool inProject(clang::SourceLocation location) const;

  Unit &unit;
  clang::SourceManager &sources;
  clang::Preprocessor &preprocessor;

private:
  /// Prepends an item for each of `arguments` to the list `rest`.
  uint32_t typeList(llvm::ArrayRef<clang::TemplateArgument> arguments, uint32_t rest,
                    const clang::ASTContext &context);
  Located find(clang::SourceLocation location) const;

  rust::Slice<const Located> borrowed;
  uint32_t shift;
  llvm::StringMap<uint32_t> texts;
  llvm::DenseMap<clang::FileID, uint32_t> spaces;
  /// By location, in pages. Neighbours are asked for together, which a hash table would scatter.
  std::vector<std::vector<uint32_t>> tokens;
  std::vector<Located> own{Located{}};
  llvm::DenseMap<const clang::Decl *, uint32_t> symbols;
  llvm::DenseMap<const clang::Decl *, uint32_t> instances;
  llvm::DenseMap<clang::QualType, uint32_t> types;
};

/// Adds the syntax tree of the project's own declarations, and of their instances.
/// Also what the `bodies` of library functions name.
void walk(clang::ASTContext &context, Tables &tables, const Loaded &loaded, LibraryBodies bodies);

} // namespace cudaxform
