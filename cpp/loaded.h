#pragma once

#include "clang/AST/ASTMutationListener.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Serialization/ASTDeserializationListener.h"

namespace cudaxform {

/// Notes what a parse takes from precompiled headers, and what it adds to that.
class Loaded : public clang::ASTDeserializationListener, public clang::ASTMutationListener {
public:
  std::vector<const clang::Decl *> templates;
  /// Each instance that this parse created, as its template and arguments.
  std::vector<
      std::pair<const clang::RedeclarableTemplateDecl *, llvm::ArrayRef<clang::TemplateArgument>>>
      instances;

  /// Whether the preamble's facts have this instance as it is now.
  bool isUnchanged(const clang::Decl *instance) const {
    return instance->isFromASTFile() && !changed.contains(instance->getCanonicalDecl());
  }

private:
  void DeclRead(clang::GlobalDeclID /*id*/, const clang::Decl *declaration) override {
    if (llvm::isa<clang::RedeclarableTemplateDecl>(declaration))
      templates.push_back(declaration);
  }

  void AddedCXXTemplateSpecialization(const clang::ClassTemplateDecl *generic,
                                      const clang::ClassTemplateSpecializationDecl *d) override {
    instances.emplace_back(generic, d->getTemplateArgs().asArray());
  }
  void AddedCXXTemplateSpecialization(const clang::VarTemplateDecl *generic,
                                      const clang::VarTemplateSpecializationDecl *d) override {
    instances.emplace_back(generic, d->getTemplateArgs().asArray());
  }
  void AddedCXXTemplateSpecialization(const clang::FunctionTemplateDecl *generic,
                                      const clang::FunctionDecl *d) override {
    if (const auto *arguments = d->getTemplateSpecializationArgs())
      instances.emplace_back(generic, arguments->asArray());
  }

  void CompletedTagDefinition(const clang::TagDecl *d) override { change(d); }
  void CompletedImplicitDefinition(const clang::FunctionDecl *d) override { change(d); }
  void ResolvedExceptionSpec(const clang::FunctionDecl *d) override { change(d); }
  void FunctionDefinitionInstantiated(const clang::FunctionDecl *d) override { change(d); }
  void VariableDefinitionInstantiated(const clang::VarDecl *d) override { change(d); }
  void DefaultArgumentInstantiated(const clang::ParmVarDecl *d) override { change(d); }
  void DefaultMemberInitializerInstantiated(const clang::FieldDecl *d) override { change(d); }

  void change(const clang::Decl *declaration) {
    if (!changed.insert(declaration->getCanonicalDecl()).second)
      return;
    // A friend belongs to the namespace, and is walked with the class that defines it.
    for (const auto *outer : {declaration->getDeclContext(), declaration->getLexicalDeclContext()})
      if (outer && !outer->isFileContext())
        change(llvm::cast<clang::Decl>(outer));
  }

  llvm::DenseSet<const clang::Decl *> changed;
};

} // namespace cudaxform
