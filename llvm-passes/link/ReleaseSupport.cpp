//===- ReleaseSupport.cpp - Let unused support code go --------------------===//
//
// Requires: no pass will add a use of the runtime any more.
// Ensures:  every definition marked "wa-support" is internal or, if it was weak,
//           as free to be dropped.
//===----------------------------------------------------------------------===//

#include "Passes.h"

using namespace llvm;

void warpasync::releaseSupport(Module &M) {
  for (GlobalValue &G : M.global_values())
    if (!G.isDeclaration() && getAttribute(G, SupportAttribute).isValid())
      G.setLinkage(G.isWeakForLinker() ? GlobalValue::LinkOnceAnyLinkage
                                       : GlobalValue::InternalLinkage);
}
