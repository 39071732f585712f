#pragma once

#include "classify.h"
#include "tables.h"

#include "llvm/ADT/SetVector.h"

namespace cudaxform {

/// Records what the bodies of the system functions that the project reaches name.
class Libraries {
public:
  explicit Libraries(Tables &tables) : tables(tables) {}

  void note(const clang::NamedDecl *declaration) {
    const auto *function = llvm::dyn_cast_or_null<clang::FunctionDecl>(declaration);
    if (function && !tables.inProject(function->getLocation()))
      functions.insert(function);
  }

  /// Library code that follows a declaration of the project may use it, though nothing calls that
  /// code.
  void noteAllAfterProject(const clang::DeclContext &scope, bool followsProject) {
    for (const clang::Decl *declaration : scope.noload_decls()) {
      if (tables.inProject(declaration->getLocation()))
        followsProject = true;
      else if (const auto *variable = llvm::dyn_cast<clang::VarDecl>(declaration))
        linkInitializer(*variable, followsProject);
      else if (followsProject && !declaration->isFromASTFile())
        noteWithMembers(*declaration);
    }
  }

  void linkAll() {
    for (size_t next = 0; next < functions.size(); ++next)
      link(tables.symbol(functions[next]), functions[next]->getBody());
  }

private:
  void linkInitializer(const clang::VarDecl &variable, bool followsProject) {
    if (followsProject && !variable.isFromASTFile() && variable.hasInit())
      link(tables.symbol(&variable), variable.getInit());
  }

  void noteWithMembers(const clang::Decl &declaration) {
    const auto *generic = llvm::dyn_cast<clang::TemplateDecl>(&declaration);
    const clang::Decl *inner = generic ? generic->getTemplatedDecl() : &declaration;
    if (const auto *function = llvm::dyn_cast_or_null<clang::FunctionDecl>(inner))
      note(function);
    else if (const auto *scope = llvm::dyn_cast_or_null<clang::DeclContext>(inner))
      noteAllAfterProject(*scope, /*followsProject=*/true);
  }

  void link(uint32_t user, const clang::Stmt *body, LinkKind kind = LinkKind::Uses) {
    for (llvm::SmallVector<const clang::Stmt *> pending{body}; !pending.empty();) {
      const clang::Stmt *next = pending.pop_back_val();
      if (!next)
        continue;
      if (const auto *argument = llvm::dyn_cast<clang::SubstNonTypeTemplateParmExpr>(next);
          argument && kind == LinkKind::Uses) {
        link(user, argument->getReplacement(), LinkKind::Receives);
        continue;
      }
      llvm::append_range(pending, next->children());
      if (const auto *opaque = llvm::dyn_cast<clang::OpaqueValueExpr>(next))
        pending.push_back(opaque->getSourceExpr());
      if (const uint32_t used = symbolOf(next);
          used && links.insert({user, used, unsigned(kind)}).second)
        tables.unit.links.push_back({kind, user, used});
    }
  }

  static bool isUncountedLoop(const clang::Stmt *statement) {
    using namespace clang;
    if (const auto *loop = dyn_cast<DoStmt>(statement))
      return !isa<IntegerLiteral, CXXBoolLiteralExpr>(loop->getCond()->IgnoreParenImpCasts());
    if (const auto *loop = dyn_cast<ForStmt>(statement))
      return !loop->getInc() || !loop->getCond();
    return isa<WhileStmt, GotoStmt>(statement);
  }

  uint32_t symbolOf(const clang::Stmt *statement) {
    if (const auto *assembly = llvm::dyn_cast<clang::GCCAsmStmt>(statement))
#if LLVM_VERSION_MAJOR >= 21
      return tables.symbol(SymbolKind::Other, "asm", assembly->getAsmString(), {});
#else
      return tables.symbol(SymbolKind::Other, "asm", assembly->getAsmString()->getString(), {});
#endif
    if (isUncountedLoop(statement))
      return tables.symbol(SymbolKind::Other, "while", "", {});
    // Recorded as the instruction that it compiles to.
    if (const auto *cast = llvm::dyn_cast<clang::ImplicitCastExpr>(statement);
        cast && cast->getCastKind() == clang::CK_LValueToRValue &&
        cast->getSubExpr()->getType().isVolatileQualified())
      return tables.symbol(SymbolKind::Other, "asm", "ld.volatile [address]", {});
    // Its callee is a child, which may be a template argument.
    if (statement->getStmtClass() == clang::Stmt::CallExprClass)
      return 0;
    const clang::NamedDecl *named = nameOf(statement).second;
    if (!named || named->getParentFunctionOrMethod())
      return 0;
    note(named);
    return tables.symbol(named);
  }

  Tables &tables;
  llvm::SetVector<const clang::FunctionDecl *> functions;
  llvm::DenseSet<std::tuple<uint32_t, uint32_t, unsigned>> links;
};

} // namespace cudaxform
