#pragma once

// What clang knows of an error beside its message.

#include "tables.h"

#include "clang/Basic/AllDiagnostics.h"
#include "clang/Sema/Sema.h"

namespace cudaxform {

/// The enumerator of a diagnostic, which unlike its number and text is stable across versions.
inline const char *getDiagnosticName(unsigned id) {
  switch (id) {
#define DIAG(NAME, ...)                                                                            \
  case clang::diag::NAME:                                                                          \
    return #NAME;
#include "clang/Basic/DiagnosticASTKinds.inc"
#include "clang/Basic/DiagnosticCommonKinds.inc"
#include "clang/Basic/DiagnosticFrontendKinds.inc"
#include "clang/Basic/DiagnosticLexKinds.inc"
#include "clang/Basic/DiagnosticParseKinds.inc"
#include "clang/Basic/DiagnosticSemaKinds.inc"
#include "clang/Basic/DiagnosticSerializationKinds.inc"
#undef DIAG
  default:
    return "";
  }
}

/// The innermost point of instantiation in the project of what `sema` is instantiating now.
inline clang::SourceLocation findInstantiation(const clang::Sema &sema, const Tables &tables) {
  for (const auto &context : llvm::reverse(sema.CodeSynthesisContexts))
    if (const auto point = tables.sources.getFileLoc(context.PointOfInstantiation);
        tables.inProject(point))
      return point;
  return {};
}

/// `location` if it is in the project, else the project's `#include` that leads to it.
inline clang::SourceLocation findInclusion(clang::SourceLocation location, const Tables &tables) {
  while (location.isValid() && !tables.inProject(location))
    location = tables.sources.getIncludeLoc(tables.sources.getFileID(location));
  return tables.sources.getFileLoc(location);
}

} // namespace cudaxform
