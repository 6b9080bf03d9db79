// The rules of the lookups that both eager mode and compiled graphs make, which must raise alike.
#pragma once

#include "ops/index/places.h"

namespace rekindle::ops {

inline const IndexRule index_rule("index", ErrorKind::index, IndexRule::Negative::wraps);
inline const IndexRule gather_rule("gather", ErrorKind::runtime);
inline const IndexRule select_rule("index_select", ErrorKind::index),
    copy_rule("index_copy_", ErrorKind::index);

}  // namespace rekindle::ops
