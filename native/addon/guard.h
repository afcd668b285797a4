// ggml reports a broken assertion by aborting. These keep the process alive instead.
#pragma once

#include <functional>
#include <string>

namespace luce {

// Runs ggml calls that only describe tensors or convert values, and throws if one asserts. The jump out skips
// destructors, so `work` must hold no object that has one across such a call.
void guarded(const std::function<void()> & work);

// An assertion anywhere else leaves ggml in an unknown state: it goes to `report`, and the thread parks for good.
void catch_aborts(void (*report)(const std::string & message));

}  // namespace luce
