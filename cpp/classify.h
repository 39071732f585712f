#pragma once

// Maps clang's many classes of node onto the few kinds that facts have.

#include "cudaxform-facts/src/bridge.rs.h"

#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/IgnoreExpr.h"
#include "clang/AST/StmtCXX.h"

namespace cudaxform {

inline Kind kindOf(const clang::Stmt *s) {
  using namespace clang;
  if (const auto *call = dyn_cast<CXXOperatorCallExpr>(s))
    return call->getOperator() == OO_Call ? Kind::Call : Kind::Operator;
  if (const auto *binary = dyn_cast<BinaryOperator>(s))
    return binary->isAssignmentOp() ? Kind::Assign : Kind::Binary;
  // clang-format off
  return isa<DeclRefExpr, UnresolvedLookupExpr, DependentScopeDeclRefExpr>(s) ? Kind::Name
       : isa<MemberExpr, UnresolvedMemberExpr, CXXDependentScopeMemberExpr,
             MSPropertyRefExpr>(s)                                  ? Kind::Member
       : isa<IntegerLiteral, FloatingLiteral, StringLiteral, CharacterLiteral, GNUNullExpr,
             CXXBoolLiteralExpr, CXXNullPtrLiteralExpr, UserDefinedLiteral>(s) ? Kind::Literal
       : isa<CUDAKernelCallExpr>(s)                                 ? Kind::Launch
       : isa<CallExpr>(s)                                           ? Kind::Call
       : isa<CXXConstructExpr, CXXUnresolvedConstructExpr, ParenListExpr>(s) ? Kind::Construct
       : isa<UnaryOperator>(s)                                      ? Kind::Unary
       : isa<AbstractConditionalOperator>(s)                        ? Kind::Conditional
       : isa<ArraySubscriptExpr>(s)                                 ? Kind::Subscript
       : isa<ParenExpr>(s)                                          ? Kind::Paren
       : isa<ExplicitCastExpr, CompoundLiteralExpr>(s)              ? Kind::Cast
       : isa<InitListExpr, CXXParenListInitExpr>(s)                 ? Kind::InitList
       : isa<LambdaExpr>(s)                                         ? Kind::Lambda
       : isa<CXXDefaultArgExpr>(s)                                  ? Kind::DefaultArgument
       : isa<PackExpansionExpr>(s)                                  ? Kind::Pack
       : isa<UnaryExprOrTypeTraitExpr, SizeOfPackExpr, CXXNoexceptExpr>(s) ? Kind::Unevaluated
       : isa<CXXNewExpr, CXXDeleteExpr, CXXThrowExpr, AtomicExpr, StmtExpr>(s) ? Kind::Effect
       : isa<RecoveryExpr>(s)                                       ? Kind::Broken
       : isa<CompoundStmt>(s)                                       ? Kind::Block
       : isa<DeclStmt>(s)                                           ? Kind::DeclStatement
       : isa<IfStmt>(s)                                             ? Kind::If
       : isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(s)        ? Kind::Loop
       : isa<SwitchStmt>(s)                                         ? Kind::Switch
       : isa<SwitchCase, LabelStmt>(s)                              ? Kind::Label
       : isa<ReturnStmt>(s)                                         ? Kind::Return
       : isa<BreakStmt, ContinueStmt, GotoStmt>(s)                  ? Kind::Jump
       : isa<AsmStmt>(s)                                            ? Kind::Asm
                                                                    : Kind::Other;
  // clang-format on
}

inline Kind kindOf(const clang::NamedDecl *d) {
  using namespace clang;
  return isa<FunctionDecl>(d)           ? Kind::Function
         : isa<ParmVarDecl>(d)          ? Kind::Param
         : isa<VarDecl, BindingDecl>(d) ? Kind::Variable
         : isa<FieldDecl>(d)            ? Kind::Field
                                        : Kind::Declaration;
}

/// Whether `child` is a statement that `parent` runs, as opposed to a condition or an operand.
inline bool isBody(const clang::Stmt *parent, const clang::Stmt *child) {
  using namespace clang;
  if (const auto *branch = dyn_cast<IfStmt>(parent))
    return child == branch->getThen() || child == branch->getElse();
  if (const auto *loop = dyn_cast<DoStmt>(parent))
    return child == loop->getBody();
  if (!isa<ForStmt, WhileStmt, CXXForRangeStmt, SwitchStmt, SwitchCase, LabelStmt>(parent))
    return isa<CompoundStmt, AttributedStmt, CXXTryStmt, CXXCatchStmt>(parent);
  const Stmt *last = nullptr;
  for (const Stmt *each : parent->children())
    last = each;
  return child == last;
}

/// One step from an expression that the compiler supplied towards the one that the user wrote.
inline clang::Expr *unwrap(clang::Expr *e) {
  using namespace clang;
  if (auto *pseudo = dyn_cast<PseudoObjectExpr>(e))
    return pseudo->getSyntacticForm();
  if (auto *opaque = dyn_cast<OpaqueValueExpr>(e); opaque && opaque->getSourceExpr())
    return opaque->getSourceExpr();
  if (auto *list = dyn_cast<CXXStdInitializerListExpr>(e))
    return list->getSubExpr();
  if (auto *substituted = dyn_cast<SubstNonTypeTemplateParmExpr>(e))
    return substituted->getReplacement();
  if (auto *copy = dyn_cast<CXXConstructExpr>(e))
    if (copy->getConstructor()->isCopyOrMoveConstructor() &&
        copy->getParenOrBraceRange().isInvalid())
      return copy->getArg(0);
  return IgnoreImplicitSingleStep(e);
}

/// The flags for the constructors and destructors that run for `e` and what `unwrap` skips.
inline uint16_t getLifetimeFlags(clang::Expr *e) {
  using namespace clang;
  uint16_t flags = 0;
  for (Expr *outer = nullptr; e && e != outer; outer = e, e = unwrap(e)) {
    const auto *construct = dyn_cast<CXXConstructExpr>(e);
    if (construct && !construct->isElidable() && !construct->getConstructor()->isTrivial())
      flags |= static_cast<uint16_t>(NodeFlag::CallsConstructor);
    if (isa<CXXBindTemporaryExpr>(e))
      flags |= static_cast<uint16_t>(NodeFlag::DestroysTemporary);
  }
  return flags;
}

/// Whether `e` is a bit-field, or a member of a packed structure or an element of one.
inline bool isUnaddressable(const clang::Expr *e) {
  using namespace clang;
  if (const auto *element = dyn_cast<ArraySubscriptExpr>(e)) {
    const Expr *array = element->getBase()->IgnoreParenImpCasts();
    return !array->getType().isNull() && array->getType()->isArrayType() && isUnaddressable(array);
  }
  const auto *member = dyn_cast<MemberExpr>(e);
  const auto *field = member ? dyn_cast<FieldDecl>(member->getMemberDecl()) : nullptr;
  return field && (field->isBitField() || field->hasAttr<PackedAttr>() ||
                   field->getParent()->hasAttr<PackedAttr>() ||
                   (!member->isArrow() && isUnaddressable(member->getBase()->IgnoreParens())));
}

/// The token that names what a node refers to, or its operator, and the declaration if known.
inline std::pair<clang::SourceLocation, const clang::NamedDecl *> nameOf(const clang::Stmt *s) {
  using namespace clang;
  if (const auto *name = dyn_cast<DeclRefExpr>(s))
    return {name->getLocation(), name->getDecl()};
  if (const auto *member = dyn_cast<MemberExpr>(s))
    return {member->getMemberLoc(), member->getMemberDecl()};
  if (const auto *property = dyn_cast<MSPropertyRefExpr>(s))
    return {property->getMemberLoc(), property->getPropertyDecl()};
  if (const auto *overloads = dyn_cast<OverloadExpr>(s))
    return {overloads->getNameLoc(), nullptr};
  if (const auto *name = dyn_cast<DependentScopeDeclRefExpr>(s))
    return {name->getLocation(), nullptr};
  if (const auto *member = dyn_cast<CXXDependentScopeMemberExpr>(s))
    return {member->getMemberLoc(), nullptr};
  if (const auto *size = dyn_cast<SizeOfPackExpr>(s))
    return {size->getPackLoc(), size->getPack()};
  if (const auto *label = dyn_cast<LabelStmt>(s))
    return {label->getIdentLoc(), label->getDecl()};
  if (const auto *jump = dyn_cast<GotoStmt>(s))
    return {jump->getLabelLoc(), jump->getLabel()};
  if (const auto *construct = dyn_cast<CXXConstructExpr>(s))
    return {{}, construct->getConstructor()};
  if (const auto *launch = dyn_cast<CUDAKernelCallExpr>(s))
    return {launch->getConfig()->getBeginLoc(), launch->getDirectCallee()};
  if (const auto *call = dyn_cast<CXXOperatorCallExpr>(s))
    return {call->getOperatorLoc(), call->getDirectCallee()};
  if (const auto *call = dyn_cast<CallExpr>(s))
    return {{}, call->getDirectCallee()};
  if (isa<UnaryOperator, BinaryOperator>(s))
    return {cast<Expr>(s)->getExprLoc(), nullptr};
  return {};
}

} // namespace cudaxform
