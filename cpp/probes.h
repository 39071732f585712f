#pragma once

#include "tables.h"

#include "clang/AST/RecursiveASTVisitor.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace cudaxform {

/// Collects the names of members and functions that a library's template tests for, so that their
/// absence is no error: those in its constraints, its signature, its partial specializations and
/// unevaluated operands.
class ProbeFinder : public clang::RecursiveASTVisitor<ProbeFinder> {
  using Base = clang::RecursiveASTVisitor<ProbeFinder>;

public:
  explicit ProbeFinder(const Tables &tables) : tables(tables) {}

  llvm::SetVector<std::pair<const clang::IdentifierInfo *, LinkKind>> names;

  void scanTemplate(clang::TemplateDecl *generic) {
    if (const auto *constraint = llvm::dyn_cast<clang::ConceptDecl>(generic)) {
      scanTest(constraint->getConstraintExpr());
    } else if (auto *function = llvm::dyn_cast<clang::FunctionTemplateDecl>(generic)) {
      const clang::FunctionDecl *pattern = function->getTemplatedDecl();
      TraverseFunctionTemplateDecl(function);
      pattern->hasBody(pattern);
      TraverseStmt(pattern->getBody());
    } else if (auto *record = llvm::dyn_cast<clang::ClassTemplateDecl>(generic)) {
      scanPartialSpecializations<clang::ClassTemplatePartialSpecializationDecl>(record);
      TraverseDecl(record->getTemplatedDecl()->getDefinition());
    } else if (auto *variable = llvm::dyn_cast<clang::VarTemplateDecl>(generic)) {
      scanPartialSpecializations<clang::VarTemplatePartialSpecializationDecl>(variable);
      TraverseDecl(variable->getTemplatedDecl());
    }
  }

  bool TraverseFunctionTemplateDecl(clang::FunctionTemplateDecl *generic) {
    const llvm::SaveAndRestore inside(isTest, true);
    scanParameters(generic->getTemplateParameters());
    const clang::FunctionDecl *function = generic->getTemplatedDecl();
    TraverseType(function->getType());
#if LLVM_VERSION_MAJOR >= 21
    scanTest(function->getTrailingRequiresClause().ConstraintExpr);
#else
    scanTest(function->getTrailingRequiresClause());
#endif
    return true;
  }

  bool TraverseRequiresExpr(clang::RequiresExpr *expression) {
    const llvm::SaveAndRestore inside(isTest, true);
    return Base::TraverseRequiresExpr(expression);
  }

  bool VisitConceptSpecializationExpr(clang::ConceptSpecializationExpr *expression) {
    if (visited.insert(expression->getNamedConcept()).second)
      scanTest(expression->getNamedConcept()->getConstraintExpr());
    return true;
  }

  bool TraverseTemplateName(clang::TemplateName name) {
    auto *alias = llvm::dyn_cast_or_null<clang::TypeAliasTemplateDecl>(name.getAsTemplateDecl());
    if (alias && isTest && visited.insert(alias).second)
      TraverseDecl(alias->getTemplatedDecl());
    return true;
  }

  void scanAlias(clang::TemplateName name) {
    const llvm::SaveAndRestore inside(isTest, true);
    TraverseTemplateName(name);
  }

  bool VisitCXXDependentScopeMemberExpr(clang::CXXDependentScopeMemberExpr *member) {
    return addName(member->getMember().getAsIdentifierInfo(), member->getMemberLoc());
  }
  bool VisitDependentScopeDeclRefExpr(clang::DependentScopeDeclRefExpr *name) {
    return addName(name->getDeclName().getAsIdentifierInfo(), name->getLocation());
  }
  bool VisitDependentNameType(clang::DependentNameType *type) {
    return addName(type->getIdentifier(), {});
  }

  bool VisitUnresolvedLookupExpr(clang::UnresolvedLookupExpr *name) {
    return !name->requiresADL() || addName(name->getName().getAsIdentifierInfo(),
                                           name->getNameLoc(), LinkKind::ProbesFunction);
  }

private:
  bool addName(const clang::IdentifierInfo *name, clang::SourceLocation location,
               LinkKind kind = LinkKind::Probes) {
    if (name && isTest && !tables.inProject(location))
      names.insert({name, kind});
    return true;
  }

  void scanTest(const clang::Expr *expression) {
    const llvm::SaveAndRestore inside(isTest, true);
    TraverseStmt(const_cast<clang::Expr *>(expression));
  }

  void scanParameters(clang::TemplateParameterList *parameters) {
    for (clang::NamedDecl *parameter : *parameters)
      TraverseDecl(parameter);
    scanTest(parameters->getRequiresClause());
    for (clang::NamedDecl *parameter : *parameters)
      if (const auto *type = llvm::dyn_cast<clang::TemplateTypeParmDecl>(parameter))
        if (const clang::TypeConstraint *constraint = type->getTypeConstraint())
          scanTest(constraint->getImmediatelyDeclaredConstraint());
  }

  template <class Partial, class Template> void scanPartialSpecializations(Template *generic) {
    llvm::SmallVector<Partial *> partials;
    generic->getPartialSpecializations(partials);
    const llvm::SaveAndRestore inside(isTest, true);
    scanParameters(generic->getTemplateParameters());
    for (Partial *partial : partials) {
      scanParameters(partial->getTemplateParameters());
      for (const auto &argument : partial->getTemplateArgsAsWritten()->arguments())
        TraverseTemplateArgumentLoc(argument);
    }
  }

  const Tables &tables;
  llvm::DenseSet<const clang::Decl *> visited;
  bool isTest = false;
};

/// Links each class and enumeration of the project to the names that templates test for when it is
/// their argument.
class Probes {
public:
  explicit Probes(Tables &tables) : tables(tables) {}

  void addInstance(const clang::TemplateDecl *generic,
                   llvm::ArrayRef<clang::TemplateArgument> arguments) {
    llvm::SetVector<const clang::TagDecl *> records;
    collectRecords(arguments, records);
    if (records.empty())
      return;
    ProbeFinder finder(tables);
    const auto isNew = [&](auto *record) { return scanned.insert({generic, record}).second; };
    if (llvm::count_if(records, isNew) > 0)
      finder.scanTemplate(const_cast<clang::TemplateDecl *>(generic));
    // A detector receives its test as an alias template.
    for (const clang::TemplateArgument &argument : arguments)
      if (argument.getKind() == clang::TemplateArgument::Template)
        finder.scanAlias(argument.getAsTemplate());
    for (const auto &[name, kind] : finder.names) {
      uint32_t &symbol = symbols[name];
      if (!symbol)
        symbol = tables.symbol(SymbolKind::Other, "probe", name->getName(), {});
      for (const clang::TagDecl *record : records)
        tables.unit.links.push_back({kind, tables.symbol(record), symbol});
    }
  }

private:
  void collectRecords(llvm::ArrayRef<clang::TemplateArgument> arguments,
                      llvm::SetVector<const clang::TagDecl *> &records) const {
    for (const clang::TemplateArgument &argument : arguments)
      if (argument.getKind() == clang::TemplateArgument::Pack)
        collectRecords(argument.pack_elements(), records);
      else if (argument.getKind() == clang::TemplateArgument::Type)
        addRecord(argument.getAsType().getNonReferenceType(), records);
  }

  void addRecord(clang::QualType type, llvm::SetVector<const clang::TagDecl *> &records) const {
    const clang::TagDecl *tag = type->getPointeeOrArrayElementType()->getAsTagDecl();
    const auto *record = llvm::dyn_cast_or_null<clang::CXXRecordDecl>(tag);
    if (tag && tables.inProject(tag->getLocation()) && !(record && record->isLambda()) &&
        records.insert(tag) && record && record->hasDefinition())
      for (const clang::CXXBaseSpecifier &base : record->bases())
        addRecord(base.getType(), records);
  }

  Tables &tables;
  llvm::DenseSet<std::pair<const clang::Decl *, const clang::Decl *>> scanned;
  llvm::DenseMap<const clang::IdentifierInfo *, uint32_t> symbols;
};

} // namespace cudaxform
