#include "listener.h"

using namespace clang;

namespace cudaxform {

void Listener::lexed(const clang::Token &token) {
  if (lastWord && token.is(tok::l_paren))
    invocable.insert(lastWord);
  lastWord = token.isAnnotation() || token.is(tok::eof) ? nullptr : token.getIdentifierInfo();
  if (inProject && !token.isAnnotation() && token.isNot(tok::eof))
    tables.addToken(token);
}

void Listener::finish() {
  Unit &unit = tables.unit;
  unit.directive_tokens = unit.tokens.size();
  for (const Mention &mention : mentions) {
    RawNode node{};
    node.kind = mention.kind;
    node.flags = bit(NodeFlag::TakesArguments, mention.takesArguments);
    node.size = 1;
    node.first = node.last = node.name = unit.tokens.size();
    node.symbol = mention.symbol;
    unit.tokens.push_back(mention.token);
    unit.nodes.push_back(node);
  }
}

void Listener::FileChanged(SourceLocation location, FileChangeReason /*reason*/,
                           SrcMgr::CharacteristicKind /*kind*/, FileID /*previous*/) {
  const FileID file = tables.sources.getFileID(location);
  inProject = !tables.sources.isInSystemHeader(location) && tables.space(file) != 0;
}

void Listener::SourceRangeSkipped(SourceRange range, SourceLocation /*endif*/) {
  if (inProject)
    tables.unit.skipped.push_back(tables.span(
        range.getBegin(), range.getEnd().getRawEncoding() - range.getBegin().getRawEncoding()));
}

void Listener::InclusionDirective(SourceLocation /*hash*/, const clang::Token & /*keyword*/,
                                  StringRef name, bool angled, CharSourceRange nameRange,
                                  OptionalFileEntryRef file, StringRef /*searchPath*/,
                                  StringRef /*relativePath*/, const Module * /*module*/,
                                  bool /*imported*/, SrcMgr::CharacteristicKind /*kind*/) {
  if (!inProject)
    return;
  const std::string written = (angled ? "<" + name + ">" : "\"" + name + "\"").str();
  const SourceLocation begin = tables.sources.getExpansionLoc(nameRange.getBegin());
  const Span span =
      begin == nameRange.getBegin() ? tables.span(begin, written.size()) : tables.span(begin);
  mentions.push_back({Kind::Include,
                      {span, tables.text(written)},
                      tables.symbol(SymbolKind::Header, name, file ? file->getName() : "", {})});
}

SourceLocation Listener::firstDefinition(const clang::Token &name, const MacroInfo &macro) const {
  const MacroInfo *first = &macro;
  const MacroDirective *earlier =
      tables.preprocessor.getLocalMacroDirectiveHistory(name.getIdentifierInfo());
  for (; earlier && isa<DefMacroDirective>(earlier); earlier = earlier->getPrevious()) {
    const MacroInfo *same = earlier->getMacroInfo();
    if (!tables.sources.isInSystemHeader(same->getDefinitionLoc()) ||
        !same->isIdenticalTo(macro, tables.preprocessor, /*Syntactically=*/false))
      break;
    first = same;
  }
  return first->getDefinitionLoc();
}

void Listener::mention(Kind kind, const clang::Token &name, const MacroInfo *macro) {
  invocable.insert(name.getIdentifierInfo());
  if (!inProject)
    return;
  const SourceLocation spelling = tables.sources.getSpellingLoc(name.getLocation());
  if (!tables.inProject(spelling) || !mentioned.insert(spelling).second)
    return;
  const StringRef text = name.getIdentifierInfo()->getName();
  uint32_t &symbol = macros[{name.getIdentifierInfo(), macro}];
  if (!symbol)
    symbol = tables.symbol(SymbolKind::Macro, text, text,
                           macro ? firstDefinition(name, *macro) : SourceLocation());
  mentions.push_back(
      {kind, {tables.span(spelling), tables.text(text)}, symbol, macro && macro->isFunctionLike()});
}

void Listener::MacroDefined(const clang::Token &name, const MacroDirective *directive) {
  mention(Kind::MacroDefinition, name, directive->getMacroInfo());
}

void Listener::MacroExpands(const clang::Token &name, const MacroDefinition &macro,
                            SourceRange /*range*/, const MacroArgs * /*arguments*/) {
  mention(Kind::MacroUse, name, macro.getMacroInfo());
}

void Listener::MacroUndefined(const clang::Token &name, const MacroDefinition &macro,
                              const MacroDirective * /*directive*/) {
  mention(Kind::MacroUse, name, macro.getMacroInfo());
}

void Listener::Defined(const clang::Token &name, const MacroDefinition &macro,
                       SourceRange /*range*/) {
  mention(Kind::MacroUse, name, macro.getMacroInfo());
}

void Listener::Ifdef(SourceLocation /*hash*/, const clang::Token &name,
                     const MacroDefinition &macro) {
  mention(Kind::MacroUse, name, macro.getMacroInfo());
}

void Listener::Ifndef(SourceLocation /*hash*/, const clang::Token &name,
                      const MacroDefinition &macro) {
  mention(Kind::MacroUse, name, macro.getMacroInfo());
}

} // namespace cudaxform
