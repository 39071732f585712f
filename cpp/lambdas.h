#pragma once

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/AST/ASTMutationListener.h"
#include "clang/AST/DeclCXX.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm/ADT/SetVector.h"

namespace cudaxform {

/// Gives each closure type a member type for each of its execution spaces, from which the prelude
/// answers nvcc's traits of extended lambdas. The reader has put those words in a comment.
class LambdaMarker : public clang::ASTConsumer, public clang::ASTMutationListener {
public:
  explicit LambdaMarker(clang::Preprocessor &preprocessor) : preprocessor(preprocessor) {}

  clang::ASTMutationListener *GetASTMutationListener() override { return this; }

private:
  void CompletedTagDefinition(const clang::TagDecl *declaration) override {
    const auto *closure = llvm::dyn_cast<clang::CXXRecordDecl>(declaration);
    if (!closure || !closure->isLambda() || closure->isInvalidDecl())
      return;
    const clang::CXXMethodDecl *call = closure->getLambdaCallOperator();
    llvm::SetVector<const clang::IdentifierInfo *> words = getCommentedWords(*call);
    for (size_t next = 0; next < words.size(); ++next)
      if (words[next]->isStr("__host__") || words[next]->isStr("__device__"))
        addMember(*closure, "__cudaxform" + words[next]->getName());
      else if (const clang::MacroInfo *macro = preprocessor.getMacroInfo(words[next]))
        for (const clang::Token &token : macro->tokens())
          if (token.is(clang::tok::identifier))
            words.insert(token.getIdentifierInfo());
    if (!words.empty() && !call->getDeclaredReturnType()->getContainedAutoType())
      addMember(*closure, "__cudaxform_return_type");
  }

  llvm::SetVector<const clang::IdentifierInfo *>
  getCommentedWords(const clang::CXXMethodDecl &call) const {
    const clang::SourceManager &sources = preprocessor.getSourceManager();
    const clang::SourceLocation bracket = call.getParent()->getLocation();
    llvm::SetVector<const clang::IdentifierInfo *> words;
    if (bracket.isInvalid() || sources.isInSystemHeader(sources.getSpellingLoc(bracket)))
      return words;
    const auto [file, offset] = sources.getDecomposedSpellingLoc(bracket);
    llvm::StringRef text = sources.getBufferData(file).substr(offset);
    int depth = 0;
    text =
        text.drop_until([&](char c) { return (depth += (c == '[') - (c == ']')) == 0; }).substr(1);
    for (llvm::StringRef word; (text = text.ltrim(" \t\r\n\\")).consume_front("/*@");) {
      std::tie(word, text) = text.split("*/");
      words.insert(preprocessor.getIdentifierInfo(word));
    }
    return words;
  }

  static void addMember(const clang::CXXRecordDecl &closure, const llvm::Twine &name) {
    clang::ASTContext &context = closure.getASTContext();
    auto *owner = const_cast<clang::CXXRecordDecl *>(&closure);
    auto *member =
        clang::TypedefDecl::Create(context, owner, {}, {}, &context.Idents.get(name.str()),
                                   context.getTrivialTypeSourceInfo(context.VoidTy));
    member->setAccess(clang::AS_public);
    member->setImplicit();
    owner->addDecl(member);
  }

  clang::Preprocessor &preprocessor;
};

} // namespace cudaxform
