#include "classify.h"
#include "libraries.h"
#include "loaded.h"
#include "probes.h"

#include "clang/AST/RecursiveASTVisitor.h"
#include "clang/Basic/Stack.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace clang;

namespace cudaxform {
namespace {

bool isInstance(const Decl *declaration) {
  if (const auto *function = dyn_cast<FunctionDecl>(declaration))
    return function->getPrimaryTemplate() && function->isTemplateInstantiation();
  if (const auto *record = dyn_cast<ClassTemplateSpecializationDecl>(declaration))
    return isTemplateInstantiation(record->getSpecializationKind());
  return false;
}

class Walker : public RecursiveASTVisitor<Walker> {
  using Base = RecursiveASTVisitor<Walker>;

public:
  Walker(ASTContext &context, Tables &tables, Libraries &libraries)
      : context(context), tables(tables), libraries(libraries) {}

  void walkProject(const Loaded &loaded) {
    // A copy, since the walk loads more, which have no new instances.
    for (const Decl *generic : std::vector(loaded.templates))
      if (tables.inProject(generic->getLocation()))
        queueAnyInstances(generic);
    for (Decl *declaration : context.getTranslationUnitDecl()->noload_decls())
      if (!declaration->isFromASTFile() && tables.inProject(declaration->getLocation()))
        TraverseDecl(declaration);
    // Instances are trees of their own, so that files can share those that they have in common.
    for (size_t next = 0; next < instances.size(); ++next) {
      setting = bit(NodeFlag::Instance);
      if (!loaded.isUnchanged(instances[next]))
        declare(cast<NamedDecl>(instances[next]));
    }
  }

  /// The uses of concepts in the project. Unlike other templates, they leave no instance.
  std::vector<const ConceptSpecializationExpr *> conceptUses;

  bool shouldVisitTemplateInstantiations() const { return true; }

  bool TraverseDecl(Decl *declaration) {
    auto *named = dyn_cast_or_null<NamedDecl>(declaration);
    // A system header may be included inside the project's `extern "C"` or namespace.
    if (named && open.empty() && !tables.inProject(named->getLocation()))
      return true;
    if (!named || named->isImplicit() || isa<NamespaceDecl>(named))
      return Base::TraverseDecl(declaration);
    if (auto *generic = dyn_cast<RedeclarableTemplateDecl>(named))
      return declareTemplate(generic);
    if (const auto *guide = dyn_cast<CXXDeductionGuideDecl>(named))
      addGuide(guide);
    else if (isInstance(named))
      instances.insert(named);
    else
      declare(named);
    return true;
  }

  bool TraverseStmt(Stmt *statement) {
    add(statement, roleOf(statement));
    return true;
  }

  bool TraverseAttr(Attr *attribute) {
    if (attribute->isImplicit() || attribute->isInherited() ||
        !isa<CUDALaunchBoundsAttr, AnnotateAttr, AlignedAttr>(attribute))
      return true;
    const Open node(*this, Kind::Attribute, Role::Other, attribute->getRange());
    return Base::TraverseAttr(attribute);
  }

  bool TraverseConstructorInitializer(CXXCtorInitializer *initializer) {
    const Open node(*this, Kind::FieldInit, Role::Other, initializer->getSourceRange());
    name(initializer->getMemberLocation(), initializer->getAnyMember());
    return Base::TraverseConstructorInitializer(initializer);
  }

  template <class... Rest>
  bool TraverseFunctionProtoTypeLoc(FunctionProtoTypeLoc type, Rest... /*qualifier*/) {
    TraverseTypeLoc(type.getReturnLoc());
    addParameters(type);
    add(type.getTypePtr()->getNoexceptExpr(), Role::Other);
    return true;
  }

  bool VisitFunctionNoProtoTypeLoc(FunctionNoProtoTypeLoc type) {
    addParameters(type);
    return true;
  }

  bool VisitTypeLoc(TypeLoc type) {
    if (auto tag = type.getAs<TagTypeLoc>())
      leaf(Kind::TypeName, tag.getNameLoc(), tag.getTypePtr()->getAsTagDecl());
    else if (auto own = type.getAs<InjectedClassNameTypeLoc>())
      leaf(Kind::TypeName, own.getNameLoc(), own.getTypePtr()->getAsTagDecl());
    else if (auto alias = type.getAs<TypedefTypeLoc>())
      leaf(Kind::TypeName, alias.getNameLoc(), alias.getTypePtr()->getDecl());
    else if (auto used = type.getAs<UsingTypeLoc>())
      leaf(Kind::TypeName, used.getNameLoc(), declarationOf(used.getTypePtr()->desugar()));
    else if (auto parameter = type.getAs<TemplateTypeParmTypeLoc>())
      leaf(Kind::TypeName, parameter.getNameLoc(), parameter.getDecl());
    else if (auto dependent = type.getAs<DependentNameTypeLoc>())
      leaf(Kind::TypeName, dependent.getNameLoc(), nullptr);
    else if (auto generic = type.getAs<TemplateSpecializationTypeLoc>())
      leaf(Kind::TypeName, generic.getTemplateNameLoc(),
           generic.getTypePtr()->getTemplateName().getAsTemplateDecl());
    else if (auto deduced = type.getAs<DeducedTemplateSpecializationTypeLoc>())
      leaf(Kind::TypeName, deduced.getTemplateNameLoc(),
           deduced.getTypePtr()->getTemplateName().getAsTemplateDecl());
    return true;
  }

private:
  /// Keeps a node open, so that nodes added meanwhile become its children.
  class Open {
  public:
    Open(Walker &walker, Kind kind, Role role, SourceRange range, const Stmt *statement = nullptr)
        : walker(walker), statement(walker.statement, statement) {
      auto &nodes = walker.tables.unit.nodes;
      RawNode node{};
      node.kind = kind;
      node.role = role;
      node.flags = walker.setting;
      node.up = walker.open.empty() ? 0 : nodes.size() - walker.open.back();
      node.first = walker.tables.token(range.getBegin());
      node.last = walker.tables.token(range.getEnd());
      walker.open.push_back(nodes.size());
      nodes.push_back(node);
    }
    ~Open() {
      walker.current().size = walker.tables.unit.nodes.size() - walker.open.back();
      walker.open.pop_back();
    }

  private:
    Walker &walker;
    llvm::SaveAndRestore<const Stmt *> statement;
  };

  static const NamedDecl *declarationOf(QualType type) {
    if (const auto *alias = type->getAs<TypedefType>())
      return alias->getDecl();
    return type->getAsTagDecl();
  }

  RawNode &current() { return tables.unit.nodes[open.back()]; }

  void name(SourceLocation location, const NamedDecl *declaration) {
    current().name = tables.token(location);
    current().symbol = tables.symbol(declaration);
    libraries.note(declaration);
  }

  void nameInstance(const NamedDecl *declaration) {
    if (isInstance(declaration))
      current().value = tables.instance(declaration, context);
  }

  void leaf(Kind kind, SourceLocation location, const NamedDecl *declaration) {
    const Open node(*this, kind, Role::Other, location);
    name(location, declaration);
  }

  void addParameters(FunctionTypeLoc type) {
    const Open node(*this, Kind::Parameters, Role::Other, type.getParensRange());
    for (ParmVarDecl *parameter : type.getParams())
      TraverseDecl(parameter);
  }

  bool declareTemplate(RedeclarableTemplateDecl *generic) {
    if (const auto *guide = dyn_cast<CXXDeductionGuideDecl>(generic->getTemplatedDecl())) {
      addGuide(guide);
      return true;
    }
    declare(generic->getTemplatedDecl());
    queueAnyInstances(generic);
    return true;
  }

  /// A deduction guide declares nothing that code can name, so only its types are recorded.
  void addGuide(const CXXDeductionGuideDecl *guide) {
    const Open node(*this, Kind::Other, Role::Other, guide->getSourceRange());
    leaf(Kind::TypeName, guide->getLocation(), guide->getDeducedTemplate());
    const FunctionTypeLoc type = guide->getFunctionTypeLoc();
    for (const ParmVarDecl *parameter : type.getParams())
      TraverseTypeLoc(parameter->getTypeSourceInfo()->getTypeLoc());
    TraverseTypeLoc(type.getReturnLoc());
  }

  void queueAnyInstances(const Decl *generic) {
    if (const auto *function = dyn_cast<FunctionTemplateDecl>(generic))
      queueInstances(function);
    if (const auto *record = dyn_cast<ClassTemplateDecl>(generic))
      queueInstances(record);
  }

  template <class Template> void queueInstances(Template *generic) {
    for (auto *instance : generic->specializations())
      if (isInstance(instance))
        instances.insert(instance);
  }

  void declare(NamedDecl *declaration) {
    const llvm::SaveAndRestore inside(
        setting,
        uint16_t(setting | bit(NodeFlag::InTemplateDefinition, declaration->isTemplated())));
    const TemplateDecl *generic = declaration->getDescribedTemplate();
    const Open node(*this, kindOf(declaration), Role::Other,
                    (generic ? generic : declaration)->getSourceRange());
    const llvm::SaveAndRestore<const Decl *> owner(this->declaration, declaration);
    name(declaration->getDeclName() ? declaration->getLocation() : SourceLocation(), declaration);
    if (const auto *value = dyn_cast<ValueDecl>(declaration))
      current().ty = tables.type(value->getType(), context);
    if (const auto *alias = dyn_cast<TypedefNameDecl>(declaration))
      current().ty = tables.type(alias->getUnderlyingType(), context);
    current().flags |= bit(NodeFlag::Pack, declaration->isParameterPack());
    if (const auto *variable = dyn_cast<VarDecl>(declaration))
      current().flags |= bit(NodeFlag::Definition,
                             variable->isThisDeclarationADefinition() != VarDecl::DeclarationOnly);
    if (const auto *function = dyn_cast<FunctionDecl>(declaration))
      describe(function);
    nameInstance(declaration);
    if (const auto *used = dyn_cast<BaseUsingDecl>(declaration))
      for (const UsingShadowDecl *shadow : used->shadows())
        leaf(Kind::Candidate, used->getLocation(), shadow);
    if (generic) {
      for (NamedDecl *parameter : *generic->getTemplateParameters())
        TraverseDecl(parameter);
      add(generic->getTemplateParameters()->getRequiresClause(), Role::Other);
    }
    if (auto *function = dyn_cast<FunctionDecl>(declaration))
      add(ExplicitSpecifier::getFromDecl(function).getExpr(), Role::Other);
    Base::TraverseDecl(declaration);
  }

  void describe(const FunctionDecl *function) {
    current().converted = tables.type(function->getReturnType(), context);
    current().flags |= bit(NodeFlag::Definition, function->isThisDeclarationADefinition()) |
                       bit(NodeFlag::Specialization,
                           function->getTemplateSpecializationKind() == TSK_ExplicitSpecialization);
    if (const auto *method = dyn_cast<CXXMethodDecl>(function))
      for (const CXXMethodDecl *base : method->overridden_methods())
        tables.unit.links.push_back(
            {LinkKind::Overrides, tables.symbol(method), tables.symbol(base)});
  }

  Role roleOf(const Stmt *child) const {
    if (statement) {
      if (!isa<Expr>(statement))
        return isBody(statement, child) ? Role::Body : Role::Operand;
      return llvm::is_contained(statement->children(), child) ? Role::Operand : Role::Other;
    }
    if (open.empty() || !declaration)
      return Role::Other;
    if (tables.unit.nodes[open.back()].kind == Kind::FieldInit)
      return Role::Init;
    if (isa_and_nonnull<CompoundStmt, CXXTryStmt>(child))
      return Role::Body;
    return child == initializerOf(declaration) ? Role::Init : Role::Other;
  }

  static const Expr *initializerOf(const Decl *declaration) {
    if (const auto *parameter = dyn_cast<ParmVarDecl>(declaration)) {
      if (!parameter->hasDefaultArg() || parameter->hasUnparsedDefaultArg() ||
          parameter->hasInheritedDefaultArg())
        return nullptr;
      return parameter->hasUninstantiatedDefaultArg() ? parameter->getUninstantiatedDefaultArg()
                                                      : parameter->getDefaultArg();
    }
    if (const auto *field = dyn_cast<FieldDecl>(declaration))
      return field->getInClassInitializer();
    const auto *variable = dyn_cast<VarDecl>(declaration);
    return variable ? variable->getInit() : nullptr;
  }

  void add(Stmt *outer, Role role) {
    if (!outer || isa<ImplicitValueInitExpr, CXXDefaultInitExpr>(outer))
      return;
    auto *converted = dyn_cast<Expr>(outer);
    Stmt *inner = converted ? IgnoreExprNodes(converted, unwrap) : outer;
    const Open node(*this, kindOf(inner), role, inner->getSourceRange(), inner);
    const auto [location, named] = nameOf(inner);
    name(location, named);
    if (isa<DeclRefExpr>(inner) && tables.inProject(named->getLocation()))
      nameInstance(named);
    if (converted)
      describe(cast<Expr>(inner), converted);
    // Long chains of operators nest as deep as they are long.
    runWithSufficientStackSpace([] {}, [&] { addChildren(inner); });
  }

  void describe(const Expr *written, Expr *converted) {
    const auto *construct = dyn_cast<CXXConstructExpr>(written);
    RawNode &node = current();
    node.flags |=
        bit(NodeFlag::Expression) | bit(NodeFlag::LValue, written->isLValue()) |
        bit(NodeFlag::XValue, written->isXValue()) |
        bit(NodeFlag::Loaded, written->isGLValue() && converted->isPRValue()) |
        bit(NodeFlag::Implicit, construct && construct->getParenOrBraceRange().isInvalid());
    node.flags |=
        getLifetimeFlags(converted) | bit(NodeFlag::Unaddressable, isUnaddressable(written));
    node.ty = tables.type(written->getType(), context);
    node.converted = tables.type(converted->getType(), context);
    // Folding every link of a chain of operators would take quadratic time.
    const bool link = node.role == Role::Operand && node.kind == Kind::Binary;
    // Nor is it worth trying on the many names of places whose value can change.
    const bool variable = isa<DeclRefExpr, MemberExpr, ArraySubscriptExpr>(written) &&
                          written->isLValue() && !written->getType().isConstQualified();
    Expr::EvalResult result;
    if (link || variable || written->isInstantiationDependent() || written->getType().isNull() ||
        !(written->getType()->isArithmeticType() || isa<CXXDefaultArgExpr>(written)) ||
        !written->EvaluateAsRValue(result, context) || result.HasSideEffects)
      return;
    SmallString<32> text;
    if (result.Val.isInt())
      result.Val.getInt().toString(text);
    else if (result.Val.isFloat())
      result.Val.getFloat().toString(text);
    else if (result.Val.isLValue() && result.Val.isNullPointer())
      text = "0";
    node.value = tables.text(text);
  }

  void addChildren(Stmt *parent) {
    if (auto *call = dyn_cast<CallExpr>(parent)) {
      addOperands(call);
    } else if (auto *construct = dyn_cast<CXXConstructExpr>(parent)) {
      if (auto *temporary = dyn_cast<CXXTemporaryObjectExpr>(parent))
        TraverseTypeLoc(temporary->getTypeSourceInfo()->getTypeLoc());
      for (Expr *argument : construct->arguments())
        add(argument, Role::Argument);
    } else if (auto *list = dyn_cast<InitListExpr>(parent)) {
      addElements(list);
    } else if (auto *aggregate = dyn_cast<CXXParenListInitExpr>(parent)) {
      addElements(aggregate->getType(), aggregate->getInitializedFieldInUnion(),
                  aggregate->getInitExprs(), nullptr);
    } else if (auto *lambda = dyn_cast<LambdaExpr>(parent)) {
      for (const auto &[capture, init] :
           llvm::zip(lambda->explicit_captures(), lambda->capture_inits()))
        TraverseLambdaCapture(lambda, &capture, init);
      declare(lambda->getCallOperator());
      if (auto *generic = lambda->getDependentCallOperator())
        queueInstances(generic);
    } else {
      if (const auto *overloads = dyn_cast<OverloadExpr>(parent))
        for (const NamedDecl *candidate : overloads->decls())
          leaf(Kind::Candidate, overloads->getNameLoc(), candidate);
      if (const auto *offset = dyn_cast<OffsetOfExpr>(parent))
        addFields(offset);
      if (const auto *use = dyn_cast<ConceptSpecializationExpr>(parent))
        conceptUses.push_back(use);
      if (const auto *attributed = dyn_cast<AttributedStmt>(parent))
        for (const Attr *attribute : attributed->getAttrs())
          if (const auto *assumption = dyn_cast<CXXAssumeAttr>(attribute))
            add(assumption->getAssumption(), Role::Other);
      Base::TraverseStmt(parent);
    }
  }

  void addFields(const OffsetOfExpr *offset) {
    for (unsigned index = 0; index < offset->getNumComponents(); ++index)
      if (const OffsetOfNode &step = offset->getComponent(index);
          step.getKind() == OffsetOfNode::Field)
        leaf(Kind::Member, step.getEndLoc(), step.getField());
  }

  void addOperands(CallExpr *call) {
    const auto *overloaded = dyn_cast<CXXOperatorCallExpr>(call);
    if (!overloaded)
      add(call->getCallee(), Role::Callee);
    if (auto *launch = dyn_cast<CUDAKernelCallExpr>(call))
      for (Expr *slot : launch->getConfig()->arguments())
        add(slot, Role::Config);
    const bool object = overloaded && overloaded->getOperator() == OO_Call;
    for (unsigned index = 0; index < call->getNumArgs(); ++index)
      add(call->getArg(index), object && index == 0 ? Role::Callee : Role::Argument);
  }

  void addElements(InitListExpr *list) {
    if (list->getSemanticForm())
      list = list->getSemanticForm();
    addElements(list->getType(), list->getInitializedFieldInUnion(), list->inits(), list);
  }

  /// `list` is null for an aggregate that is initialised in parentheses.
  void addElements(QualType type, const FieldDecl *unionField, ArrayRef<Expr *> elements,
                   const InitListExpr *list) {
    const RecordDecl *record = type->getAsRecordDecl();
    if (!record || (list && list->isTransparent())) {
      for (Expr *element : elements)
        add(element, Role::Operand);
      return;
    }
    SmallVector<const FieldDecl *> fields;
    if (const auto *derived = dyn_cast<CXXRecordDecl>(record))
      fields.resize(derived->getNumBases());
    for (const FieldDecl *field : record->fields())
      if (record->isUnion() ? field == unionField : !field->isUnnamedBitField())
        fields.push_back(field);
    for (auto [field, element] : llvm::zip(fields, elements)) {
      if (!element || isa<ImplicitValueInitExpr>(element))
        continue;
      const Open node(*this, Kind::FieldInit, Role::Operand, element->getSourceRange());
      name(list ? designatorOf(list, field) : SourceLocation(), field);
      add(element, Role::Init);
    }
  }

  static SourceLocation designatorOf(const InitListExpr *list, const FieldDecl *field) {
    if (const InitListExpr *written = list->getSyntacticForm())
      for (const Expr *element : written->inits())
        if (const auto *designated = dyn_cast<DesignatedInitExpr>(element))
          if (const auto *first = designated->getDesignator(0);
              first->isFieldDesignator() && first->getFieldDecl() == field)
            return first->getFieldLoc();
    return {};
  }

  ASTContext &context;
  Tables &tables;
  Libraries &libraries;
  std::vector<uint32_t> open;
  /// The flags that every node in the current declaration carries.
  uint16_t setting = 0;
  const Stmt *statement = nullptr;
  const Decl *declaration = nullptr;
  llvm::SetVector<Decl *> instances;
};

} // namespace

void walk(ASTContext &context, Tables &tables, const Loaded &loaded, LibraryBodies bodies) {
  Libraries libraries(tables);
  Walker walker(context, tables, libraries);
  walker.walkProject(loaded);
  if (context.Idents.get("CUDA_API_PER_THREAD_DEFAULT_STREAM").hadMacroDefinition())
    tables.symbol(SymbolKind::Other, "per-thread default stream", "", {});
  if (bodies == LibraryBodies::AfterProject)
    libraries.noteAllAfterProject(*context.getTranslationUnitDecl(), /*followsProject=*/false);
  if (bodies == LibraryBodies::Skipped)
    return;
  libraries.linkAll();
  Probes probes(tables);
  // A copy, since scanning a template may load more from a precompiled header.
  for (const auto &[generic, arguments] : std::vector(loaded.instances))
    probes.addInstance(generic, arguments);
  for (const ConceptSpecializationExpr *use : walker.conceptUses)
    probes.addInstance(use->getNamedConcept(), use->getTemplateArguments());
}

} // namespace cudaxform
