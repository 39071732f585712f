#pragma once

// What the reader decides about each file as the preprocessor enters it.

#include "bytes.h"

#include "cudaxform-plugin/src/bridge.rs.h"

#include "clang/Lex/HeaderSearch.h"
#include "clang/Lex/Preprocessor.h"

namespace cudaxform {

/// Lets the reader choose the text of each file, and whether it is a library's.
class Substituter : public clang::PPCallbacks {
public:
  Substituter(clang::Preprocessor &preprocessor, Reader &reader)
      : sources(preprocessor.getSourceManager()), headers(preprocessor.getHeaderSearchInfo()),
        reader(reader) {}

  void substitute(clang::FileEntryRef file, bool isLibrary) {
    if (!kinds.try_emplace(file, isLibrary ? clang::SrcMgr::C_System : clang::SrcMgr::C_User)
             .second)
      return;
    rust::Vec<uint8_t> text;
    if (auto original = sources.getMemoryBufferForFileOrNone(file))
      if (reader.read(slice(file.getName()), slice(original->getBuffer()), isLibrary, text))
        sources.overrideFileContents(file, buffer(text, file.getName()));
  }

private:
  void InclusionDirective(clang::SourceLocation hash, const clang::Token & /*keyword*/,
                          llvm::StringRef name, bool /*angled*/,
                          clang::CharSourceRange /*nameRange*/, clang::OptionalFileEntryRef file,
                          llvm::StringRef /*searchPath*/, llvm::StringRef /*relativePath*/,
                          const clang::Module * /*module*/, bool /*imported*/,
                          clang::SrcMgr::CharacteristicKind kind) override {
    const auto includer = slice(sources.getFilename(hash));
    reader.included(slice(name), includer, slice(file ? file->getName() : ""));
    if (file && !kinds.contains(*file))
      substitute(*file, reader.is_library(slice(file->getName()), includer,
                                          clang::SrcMgr::isSystem(headers.getFileDirFlavor(*file)),
                                          clang::SrcMgr::isSystem(kind)));
  }

  void FileChanged(clang::SourceLocation location, FileChangeReason reason,
                   clang::SrcMgr::CharacteristicKind kind, clang::FileID /*previous*/) override {
    const clang::FileID id = sources.getFileID(location);
    const auto file = sources.getFileEntryRefForID(id);
    const auto chosen = reason == EnterFile && file ? kinds.find(*file) : kinds.end();
    if (chosen == kinds.end() || isSystem(chosen->second) == isSystem(kind))
      return;
    // Clang has no hook between finding a header and fixing its kind.
    auto &info = const_cast<clang::SrcMgr::FileInfo &>(sources.getSLocEntry(id).getFile());
    info = clang::SrcMgr::FileInfo::get(
        info.getIncludeLoc(), const_cast<clang::SrcMgr::ContentCache &>(info.getContentCache()),
        chosen->second, info.getName());
  }

  clang::SourceManager &sources;
  clang::HeaderSearch &headers;
  Reader &reader;
  llvm::DenseMap<clang::FileEntryRef, clang::SrcMgr::CharacteristicKind> kinds;
};

/// Exchanges the definitions of pairs of macros whenever the preprocessor passes between the
/// project's files and the libraries', so that each side has its own.
class MacroSwapper : public clang::PPCallbacks {
public:
  MacroSwapper(clang::Preprocessor &preprocessor, const rust::Vec<MacroPair> &pairs)
      : preprocessor(preprocessor), pairs(pairs) {}

  void selectDefinitions(bool forProject, clang::SourceLocation location) {
    if (std::exchange(isSwapped, forProject) == forProject)
      return;
    for (const MacroPair &pair : pairs) {
      clang::IdentifierInfo *name = preprocessor.getIdentifierInfo(view(pair.name));
      clang::IdentifierInfo *shadow = preprocessor.getIdentifierInfo(view(pair.shadow));
      clang::MacroInfo *previous = preprocessor.getMacroInfo(name);
      define(name, preprocessor.getMacroInfo(shadow), location);
      define(shadow, previous, location);
    }
  }

private:
  void FileChanged(clang::SourceLocation location, FileChangeReason /*reason*/,
                   clang::SrcMgr::CharacteristicKind /*kind*/,
                   clang::FileID /*previous*/) override {
    const clang::SourceManager &sources = preprocessor.getSourceManager();
    const bool isFile = sources.getFileEntryRefForID(sources.getFileID(location)).has_value();
    selectDefinitions(isFile && !sources.isInSystemHeader(location), location);
  }

  void define(clang::IdentifierInfo *name, clang::MacroInfo *macro,
              clang::SourceLocation location) {
    if (macro)
      preprocessor.appendDefMacroDirective(name, macro, location);
    else if (name->hasMacroDefinition())
      preprocessor.appendMacroDirective(name, new (preprocessor.getPreprocessorAllocator())
                                                  clang::UndefMacroDirective(location));
  }

  clang::Preprocessor &preprocessor;
  const rust::Vec<MacroPair> &pairs;
  bool isSwapped = false;
};

} // namespace cudaxform
