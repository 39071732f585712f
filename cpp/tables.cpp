#include "tables.h"

#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "llvm/ADT/StringExtras.h"

using namespace clang;

namespace cudaxform {
namespace {

constexpr unsigned pageSize = 1024;

/// The page and the slot of a location. No two differ only in the bit that marks a macro's.
std::pair<unsigned, unsigned> placeOf(SourceLocation location) {
  const unsigned offset = location.getRawEncoding() & INT32_MAX;
  return {offset / pageSize, offset % pageSize};
}

template <class Record> uint32_t append(rust::Vec<Record> &table, Record record) {
  table.push_back(std::move(record));
  return table.size() - 1;
}

const FunctionDecl *templateOf(const FunctionDecl *function) {
  if (const auto *primary = function->getPrimaryTemplate())
    return primary->getTemplatedDecl();
  if (const auto *described = function->getDescribedFunctionTemplate())
    if (const auto *member = described->getInstantiatedFromMemberTemplate())
      return member->getTemplatedDecl();
  if (const auto *dependent = function->getDependentSpecializationInfo())
    if (dependent->getCandidates().size() == 1)
      return dependent->getCandidates().front()->getTemplatedDecl();
  return function->getInstantiatedFromMemberFunction();
}

/// The declaration that stands for all redeclarations, instances and specialisations.
const NamedDecl *primary(const NamedDecl *declaration) {
  if (isa<UsingShadowDecl>(declaration))
    declaration = declaration->getUnderlyingDecl();
  if (const auto *record = dyn_cast<ClassTemplateSpecializationDecl>(declaration))
    declaration = record->getSpecializedTemplate();
  if (const auto *variable = dyn_cast<VarTemplateSpecializationDecl>(declaration))
    declaration = variable->getSpecializedTemplate();
  if (const auto *generic = dyn_cast<TemplateDecl>(declaration))
    if (generic->getTemplatedDecl())
      declaration = generic->getTemplatedDecl();
  if (const auto *function = dyn_cast<FunctionDecl>(declaration))
    while ((function = templateOf(function)))
      declaration = function;
  return cast<NamedDecl>(declaration->getCanonicalDecl());
}

SymbolKind kindOf(const NamedDecl *declaration) {
  return declaration->isTemplateParameter()            ? SymbolKind::TemplateParam
         : isa<FunctionDecl>(declaration)              ? SymbolKind::Function
         : isa<ParmVarDecl>(declaration)               ? SymbolKind::Param
         : isa<VarDecl, BindingDecl>(declaration)      ? SymbolKind::Variable
         : isa<FieldDecl, MSPropertyDecl>(declaration) ? SymbolKind::Field
         : isa<TagDecl>(declaration)                   ? SymbolKind::Type
         : isa<TypedefNameDecl>(declaration)           ? SymbolKind::Alias
         : isa<EnumConstantDecl>(declaration)          ? SymbolKind::Enumerator
                                                       : SymbolKind::Other;
}

/// The name as a user would qualify it: no template arguments, no unnamed, inline or
/// reserved namespaces.
std::string qualifiedName(const NamedDecl *declaration) {
  std::string name = declaration->getNameAsString();
  for (const DeclContext *scope = declaration->getDeclContext();
       scope && !scope->isFunctionOrMethod(); scope = scope->getParent()) {
    const auto *named = dyn_cast<NamedDecl>(scope);
    const bool versioned = scope->isNamespace() && named->getName().starts_with("__");
    if (named && named->getIdentifier() && !scope->isInlineNamespace() && !versioned &&
        !scope->isTransparentContext())
      name.insert(0, named->getNameAsString() + "::");
  }
  return name;
}

std::string signature(const FunctionDecl *function) {
  std::string text;
  if (const auto *generic = function->getDescribedFunctionTemplate())
    for (const NamedDecl *parameter : *generic->getTemplateParameters())
      text += isa<TemplateTypeParmDecl>(parameter) ? "class," : "value,";
  // Clang works out a destructor's `noexcept` only in the files that need it.
  QualType type = function->getType().getCanonicalType();
  if (type->isFunctionProtoType())
    type = function->getASTContext().getFunctionTypeWithExceptionSpec(type, EST_None);
  return text + type.getAsString();
}

std::string getParameterNames(const FunctionDecl *function) {
  std::string names;
  for (const ParmVarDecl *parameter : function->parameters())
    names += parameter->getNameAsString() + ",";
  return function->isVariadic() ? names + "...," : names;
}

bool isNoThrow(const FunctionDecl *function) {
  const auto *type = function->getType()->getAs<FunctionProtoType>();
  return isa<CXXDestructorDecl>(function) ||
         (type && !isUnresolvedExceptionSpec(type->getExceptionSpecType()) &&
          type->getExceptionSpecType() != EST_Unparsed && type->canThrow() != CT_Can);
}

bool hasAnnotation(const FunctionDecl *function, StringRef text) {
  return llvm::any_of(function->redecls(), [&](const FunctionDecl *each) {
    return llvm::any_of(each->specific_attrs<AnnotateAttr>(),
                        [&](const AnnotateAttr *a) { return a->getAnnotation() == text; });
  });
}

bool isDeviceCallable(const FunctionDecl *function) {
  const auto *method = dyn_cast<CXXMethodDecl>(function);
  return (method && method->getParent()->isLambda()) || hasAnnotation(function, "device") ||
         llvm::any_of(function->redecls(), [](const FunctionDecl *each) {
           // Clang declares the C library's functions implicitly, ahead of their headers.
           const bool inferred = each->isImplicit() && each == each->getMostRecentDecl();
           return inferred || each->isDefaulted();
         });
}

uint16_t flagsOf(const NamedDecl *declaration) {
  const auto *function = dyn_cast<FunctionDecl>(declaration);
  const auto *method = dyn_cast<CXXMethodDecl>(declaration);
  const auto *variable = dyn_cast<VarDecl>(declaration);
  const bool pure = declaration->hasAttr<ConstAttr>() || declaration->hasAttr<PureAttr>();
  const bool linked = (function || variable) && !declaration->isInvalidDecl();
  // Clang declares a builtin at its first use.
  const bool builtin = function && function->isImplicit() && function->getBuiltinID();
  return bit(SymbolFlag::System, builtin) |
         bit(SymbolFlag::External, linked && declaration->isExternallyVisible()) |
         bit(SymbolFlag::ExternC, linked && function && function->isExternC()) |
         bit(SymbolFlag::Local, declaration->getParentFunctionOrMethod() != nullptr) |
         bit(SymbolFlag::Member, declaration->isCXXClassMember()) |
         bit(SymbolFlag::StaticStorage, variable && variable->hasGlobalStorage()) |
         bit(SymbolFlag::Template, declaration->isTemplated()) | bit(SymbolFlag::Pure, pure) |
         bit(SymbolFlag::Special, function && !function->getIdentifier()) |
         bit(SymbolFlag::Virtual, method && method->isVirtual()) |
         bit(SymbolFlag::ConstMethod, method && method->isConst()) |
         bit(SymbolFlag::Weak, function && function->getMostRecentDecl()->hasAttr<WeakAttr>()) |
         bit(SymbolFlag::Constexpr, function && function->isConstexpr()) |
         bit(SymbolFlag::DeviceCallable, function && isDeviceCallable(function)) |
         bit(SymbolFlag::DeviceOnly,
             function && hasAnnotation(function, "device") && !hasAnnotation(function, "host")) |
         bit(SymbolFlag::NoThrow, function && isNoThrow(function));
}

TypeKind shapeOf(QualType type) {
  return type->isPointerType()                        ? TypeKind::Pointer
         : type->isReferenceType()                    ? TypeKind::Reference
         : type->isArrayType()                        ? TypeKind::Array
         : type->isDependentType()                    ? TypeKind::Dependent
         : type->isSignedIntegerOrEnumerationType()   ? TypeKind::Signed
         : type->isUnsignedIntegerOrEnumerationType() ? TypeKind::Unsigned
         : type->isFloatingType()                     ? TypeKind::Floating
         : type->isRecordType()                       ? TypeKind::Record
                                                      : TypeKind::Other;
}

QualType elementOf(QualType type, const ASTContext &context) {
  const ArrayType *array = context.getAsArrayType(type);
  return array ? array->getElementType() : type->getPointeeType();
}

Builtin builtinOf(QualType type) {
  const auto is = [&](BuiltinType::Kind kind) { return type->isSpecificBuiltinType(kind); };
  return is(BuiltinType::Void)     ? Builtin::Void
         : is(BuiltinType::Bool)   ? Builtin::Bool
         : is(BuiltinType::Int)    ? Builtin::Int
         : is(BuiltinType::UInt)   ? Builtin::UnsignedInt
         : is(BuiltinType::Float)  ? Builtin::Float
         : is(BuiltinType::Double) ? Builtin::Double
                                   : Builtin::Other;
}

std::string nameOf(QualType type) {
  const TagDecl *tag = type->getAsTagDecl();
  if (tag && tag->getTypedefNameForAnonDecl())
    return qualifiedName(tag->getTypedefNameForAnonDecl());
  return tag ? qualifiedName(tag) : "";
}

/// `hasUnnameablePart` tells of its element and its arguments.
bool isUnnameable(QualType type, bool hasUnnameablePart) {
  for (QualType previous; type != previous;
       previous = std::exchange(type, type->getLocallyUnqualifiedSingleStepDesugaredType())) {
    if (isa<TypedefType, UsingType>(type.getTypePtr()))
      return false;
    // The operand may not be in scope where the spelling is used.
    if (isa<DecltypeType, TypeOfExprType>(type.getTypePtr()))
      return true;
#if LLVM_VERSION_MAJOR >= 22
    if (isa<PredefinedSugarType>(type.getTypePtr()))
      return true;
#endif
  }
  const TagDecl *tag = type->getAsTagDecl();
  return hasUnnameablePart || (tag && !tag->hasNameForLinkage()) ||
         type->isSpecificBuiltinType(BuiltinType::Dependent);
}

std::string enumeratorOf(const TemplateArgument &argument) {
  if (const auto *enumeration =
          dyn_cast_or_null<EnumDecl>(argument.getIntegralType()->getAsTagDecl()))
    for (const EnumConstantDecl *enumerator : enumeration->enumerators())
      if (llvm::APSInt::isSameValue(enumerator->getInitVal(), argument.getAsIntegral()))
        return qualifiedName(enumerator);
  return "";
}

bool isVariadicParameter(SourceLocation parameter, const SourceManager &sources) {
  constexpr llvm::StringLiteral name = "__VA_ARGS__";
  return std::strncmp(sources.getCharacterData(parameter), name.data(), name.size()) == 0;
}

} // namespace

Tables::Tables(Unit &unit, Preprocessor &preprocessor, rust::Slice<const Located> borrowed,
               uint32_t shift)
    : unit(unit), sources(preprocessor.getSourceManager()), preprocessor(preprocessor),
      borrowed(borrowed), shift(shift) {
  text("");
  unit.files.push_back({});
  unit.spaces.push_back({});
  unit.tokens.push_back({});
  unit.symbols.push_back({});
  unit.types.push_back({});
  space(sources.getMainFileID());
}

uint32_t Tables::text(StringRef text) {
  auto [entry, added] = texts.try_emplace(text, unit.texts.size());
  if (added)
    unit.texts.push_back(rust::String::lossy(text.data(), text.size()));
  return entry->second;
}

uint32_t Tables::space(FileID id) {
  if (const uint32_t known = spaces.lookup(id))
    return known;
  SourceEntry space{};
  if (const auto &entry = sources.getSLocEntry(id); entry.isExpansion()) {
    // A copy, since loading more entries from a precompiled header may move this one.
    const SrcMgr::ExpansionInfo expansion = entry.getExpansion();
    space.kind =
        expansion.isMacroArgExpansion() ? SourceEntryKind::Argument : SourceEntryKind::Body;
    space.spelling = span(expansion.getSpellingLoc(), 0);
    space.begin = span(expansion.getExpansionLocStart());
    space.end = span(expansion.getExpansionLocEnd());
    space.is_variadic = space.kind == SourceEntryKind::Argument &&
                        isVariadicParameter(expansion.getExpansionLocStart(), sources);
  } else if (auto file = sources.getFileEntryRefForID(id)) {
    space.kind = SourceEntryKind::File;
    space.file = append(unit.files, {rust::String::lossy(file->getName().str()),
                                     SrcMgr::isSystem(entry.getFile().getFileCharacteristic())});
  } else {
    return 0;
  }
  return spaces[id] = append(unit.spaces, space);
}

Span Tables::span(SourceLocation location, unsigned length) {
  if (location.isInvalid())
    return {};
  auto [id, offset] = sources.getDecomposedLoc(location);
  const uint32_t index = space(id);
  return {index, index ? offset : 0, length};
}

Span Tables::span(SourceLocation token) {
  if (token.isInvalid())
    return {};
  const SourceLocation spelling = sources.getSpellingLoc(token);
  // Nothing in a system header is edited, so its text need not be loaded to measure.
  if (sources.isInSystemHeader(spelling))
    return span(token, 1);
  const StringRef written(sources.getCharacterData(spelling),
                          Lexer::MeasureTokenLength(spelling, sources, preprocessor.getLangOpts()));
  // Clang starts a token in column 1 at the backslash that continues the line before.
  const unsigned continued = written.size() - written.ltrim("\\ \t\r\n").size();
  return span(token.getLocWithOffset(static_cast<int>(continued)), written.size() - continued);
}

void Tables::addToken(const clang::Token &token) {
  SmallString<64> buffer;
  const char *punctuator = tok::getPunctuatorSpelling(token.getKind());
  const uint32_t spelling = text(punctuator ? punctuator : preprocessor.getSpelling(token, buffer));
  const Span where = token.needsCleaning() ? span(token.getLocation())
                                           : span(token.getLocation(), token.getLength());
  const uint32_t index = append(unit.tokens, {where, spelling});
  own.push_back({token.getLocation().getRawEncoding(), index, where.len});
  if (sources.isLoadedSourceLocation(token.getLocation()))
    return;
  const auto [page, slot] = placeOf(token.getLocation());
  tokens.resize(std::max<size_t>(tokens.size(), page + 1));
  tokens[page].resize(pageSize);
  tokens[page][slot] = index;
}

std::vector<Located> Tables::allTokens() const {
  std::vector<Located> all;
  for (const auto &[location, index, length] : llvm::drop_begin(own))
    if (find(SourceLocation::getFromRawEncoding(location)).index == index)
      all.push_back({location, index | static_cast<uint32_t>(TokenFlag::Borrowed), length});
  return all;
}

Located Tables::find(SourceLocation location) const {
  if (!sources.isLoadedSourceLocation(location)) {
    const auto [page, slot] = placeOf(location);
    return own[page < tokens.size() && !tokens[page].empty() ? tokens[page][slot] : 0];
  }
  const uint32_t requested = location.getRawEncoding() - shift;
  const ArrayRef all(borrowed.data(), borrowed.size());
  const Located *found =
      llvm::partition_point(all, [&](const Located &each) { return each.location < requested; });
  return found != all.end() && found->location == requested ? *found : Located{};
}

uint32_t Tables::token(SourceLocation location) const {
  if (location.isInvalid())
    return 0;
  // The parser splits `>>` and `>>>`, and so names places inside a token.
  for (int back = 0; back < 3; ++back)
    if (const Located found = find(location.getLocWithOffset(-back)); found.index)
      return back == 0 || found.len > unsigned(back) ? found.index : 0;
    else if (back == 0 && location.isMacroID())
      if (auto split = sources.getImmediateExpansionRange(location); split.isCharRange())
        return token(split.getBegin());
  return 0;
}

bool Tables::inProject(SourceLocation location) const {
  return location.isValid() && !sources.isInSystemHeader(location) &&
         sources.getFileEntryRefForID(sources.getFileID(sources.getExpansionLoc(location)));
}

uint32_t Tables::symbol(const NamedDecl *declaration) {
  if (!declaration)
    return 0;
  declaration = primary(declaration);
  if (const uint32_t known = symbols.lookup(declaration))
    return known;
  const uint32_t index = symbol(kindOf(declaration), declaration->getNameAsString(),
                                qualifiedName(declaration), declaration->getLocation());
  unit.symbols[index].flags |= flagsOf(declaration);
  if (const auto *function = dyn_cast<FunctionDecl>(declaration)) {
    unit.symbols[index].signature = text(signature(function));
    if (!inProject(function->getLocation()))
      unit.symbols[index].parameter_names = text(getParameterNames(function));
  }
  return symbols[declaration] = index;
}

uint32_t Tables::symbol(SymbolKind kind, StringRef name, StringRef qualifiedName,
                        SourceLocation location) {
  return append(unit.symbols, {kind, bit(SymbolFlag::System, !inProject(location)), text(name),
                               text(qualifiedName), 0, 0, span(location)});
}

uint32_t Tables::type(QualType type, const ASTContext &context) {
  if (type.isNull())
    return 0;
  if (const uint32_t known = types.lookup(type))
    return known;
  PrintingPolicy policy = context.getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  policy.AnonymousTagLocations = false;
  RawType record{};
  record.shape = shapeOf(type);
  record.constant = type.isConstant(context);
  record.is_volatile = type.isVolatileQualified();
  record.builtin = builtinOf(type);
  record.name = text(nameOf(type));
  const TagDecl *tag = type->getAsTagDecl();
  record.is_closure = tag && isa<CXXRecordDecl>(tag) && cast<CXXRecordDecl>(tag)->isLambda();
  record.is_declarator = isa<PointerType, ReferenceType>(type.IgnoreParens().getTypePtr());
  if (const ConstantArrayType *array = context.getAsConstantArrayType(type))
    record.value = array->getLimitedSize();
  if (record.shape == TypeKind::Signed || record.shape == TypeKind::Unsigned)
    record.bits = std::min(context.getIntWidth(type), 128U);
  record.spelling = text(type.getAsString(policy));
  record.canonical = text(type.getCanonicalType().getUnqualifiedType().getAsString(policy));
  record.element = this->type(elementOf(type, context), context);
  if (const auto *instance = dyn_cast_or_null<ClassTemplateSpecializationDecl>(tag))
    record.arguments = typeList(instance->getTemplateArgs().asArray(), 0, context);
  else if (const auto *function = type->getAs<FunctionProtoType>())
    record.arguments =
        typeList(llvm::to_vector_of<TemplateArgument>(function->param_types()), 0, context);
  record.holds_function = type->isFunctionType() || unit.types[record.element].holds_function ||
                          unit.types[record.arguments].holds_function;
  record.is_rvalue_reference = type->isRValueReferenceType();
  record.is_unnameable = isUnnameable(type, unit.types[record.element].is_unnameable ||
                                                unit.types[record.arguments].is_unnameable);
  if (type.hasLocalQualifiers())
    record.unqualified = this->type(type.getLocalUnqualifiedType(), context);
  return types[type] = append(unit.types, record);
}

uint32_t Tables::instance(const NamedDecl *declaration, const ASTContext &context) {
  if (const uint32_t known = instances.lookup(declaration))
    return known;
  std::string name;
  llvm::raw_string_ostream out(name);
  declaration->getNameForDiagnostic(out, context.getPrintingPolicy(), /*Qualified=*/true);
  const auto *function = dyn_cast<FunctionDecl>(declaration);
  const TemplateArgumentList &arguments =
      function ? *function->getTemplateSpecializationArgs()
               : cast<ClassTemplateSpecializationDecl>(declaration)->getTemplateArgs();
  RawType record{};
  record.shape = TypeKind::Instance;
  record.spelling = text(name);
  record.arguments = typeList(arguments.asArray(), 0, context);
  append(unit.types, record);
  return instances[declaration] = record.spelling;
}

uint32_t Tables::typeList(ArrayRef<TemplateArgument> arguments, uint32_t rest,
                          const ASTContext &context) {
  for (const TemplateArgument &argument : llvm::reverse(arguments)) {
    if (argument.getKind() == TemplateArgument::Pack) {
      rest = typeList(argument.pack_elements(), rest, context);
      continue;
    }
    RawType item{};
    item.arguments = rest;
    if (argument.getKind() == TemplateArgument::Type) {
      item.element = type(argument.getAsType(), context);
    } else if (argument.getKind() == TemplateArgument::Integral) {
      item.value = argument.getAsIntegral().getLimitedValue();
      item.name = text(enumeratorOf(argument));
      item.spelling = text(llvm::toString(argument.getAsIntegral(), /*Radix=*/10));
    }
    item.holds_function =
        unit.types[item.element].holds_function || unit.types[rest].holds_function;
    item.is_unnameable = unit.types[item.element].is_unnameable || unit.types[rest].is_unnameable;
    rest = append(unit.types, item);
  }
  return rest;
}

} // namespace cudaxform
