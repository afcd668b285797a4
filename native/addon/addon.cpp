// The addon's functions that need no open device. `native.ts` in @luce/ggml types them.
#include <dlfcn.h>
#include <napi.h>

#include <map>
#include <stdexcept>

#include "addon/device.h"
#include "addon/guard.h"
#include "addon/resize.h"
#include "addon/worker.h"

namespace luce {
namespace {

ggml_type type_of(const Napi::Value & value) { return ggml_type(value.As<Napi::Number>().Int32Value()); }

// The devices that `load` adds for a path. ggml's registry belongs to the process, so only the first JavaScript thread
// that asks loads the path, and all get the same list.
std::vector<ggml_backend_dev_t> load_once(const std::string & path, void (*load)(const char *)) {
  static std::mutex lock;
  static std::map<std::string, std::vector<ggml_backend_dev_t>> loaded;
  const std::lock_guard held(lock);
  if (!loaded.count(path)) {
    const size_t first = ggml_backend_dev_count();
    load(path.c_str());
    for (size_t i = first; i < ggml_backend_dev_count(); i++) loaded[path].push_back(ggml_backend_dev_get(i));
  }
  return loaded[path];
}

Napi::Array list_devices(const Napi::CallbackInfo & info, void (*load)(const char *)) {
  Napi::Array devices = Napi::Array::New(info.Env());
  for (const ggml_backend_dev_t device : load_once(info[0].ToString(), load)) {
    Napi::Object entry = Napi::Object::New(info.Env());
    entry["name"] = ggml_backend_dev_name(device);
    entry["description"] = ggml_backend_dev_description(device);
    entry["backend"] = ggml_backend_reg_name(ggml_backend_dev_backend_reg(device));
    entry["partial"] = ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_ACCEL;
    entry["unifiedMemory"] = ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_IGPU;
    devices.Set(devices.Length(), entry);
  }
  return devices;
}

Napi::Value load_backends(const Napi::CallbackInfo & info) { return list_devices(info, ggml_backend_load_all_from_path); }

Napi::Value load_backend(const Napi::CallbackInfo & info) {
  return list_devices(info, [](const char * path) {
    // ggml does not report why a library failed to load.
    if (!dlopen(path, RTLD_NOW | RTLD_LOCAL)) throw std::runtime_error(dlerror());
    if (!ggml_backend_load(path)) throw std::runtime_error("it is no back end for this version of ggml");
  });
}

Napi::Value has_code(const Napi::CallbackInfo & info) {
  void * library = dlopen(info[0].ToString().Utf8Value().c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto ask = reinterpret_cast<decltype(&luce_has_code)>(library ? dlsym(library, "luce_has_code") : nullptr);
  // Opening the device says why a library does not load.
  return Napi::Boolean::New(info.Env(), !ask || ask(info[1].As<Napi::Number>().Int32Value()));
}

Napi::Value supports(const Napi::CallbackInfo & info) {
  const ggml_backend_dev_t device = ggml_backend_dev_by_name(info[0].ToString().Utf8Value().c_str());
  const auto [product, lookup] = supports_matrix(device, type_of(info[1]), info[2].As<Napi::Number>().Int64Value());
  Napi::Object answer = Napi::Object::New(info.Env());
  answer["product"] = product;
  answer["lookup"] = lookup;
  return answer;
}

Napi::Value tiles(const Napi::CallbackInfo & info) {
  return Napi::Boolean::New(info.Env(), tiles_products(ggml_backend_dev_by_name(info[0].ToString().Utf8Value().c_str())));
}

// The caller keeps both arrays alive until the callback.
class Quantizer : public Napi::AsyncWorker {
 public:
  explicit Quantizer(const Napi::CallbackInfo & info)
      : AsyncWorker(info[4].As<Napi::Function>()), type(type_of(info[0])),
        values(info[1].As<Napi::Float32Array>().Data()), count(info[1].As<Napi::Float32Array>().ElementLength()),
        columns(info[2].As<Napi::Number>().Int64Value()), out(info[3].As<Napi::Uint8Array>().Data()) {}

  void Execute() override {
    // The smallest types need an importance weight for each column. With no calibration data, all are equal.
    const std::vector<float> importance(ggml_quantize_requires_imatrix(type) ? columns : 0, 1.f);
    const float * weights = importance.empty() ? nullptr : importance.data();
    guarded([&] { ggml_quantize_chunk(type, values, out, 0, count / columns, columns, weights); });
  }

 private:
  ggml_type type;
  const float * values;
  int64_t count, columns;
  uint8_t * out;
};

void quantize(const Napi::CallbackInfo & info) { (new Quantizer(info))->Queue(); }

void dequantize(const Napi::CallbackInfo & info) {
  const ggml_type_traits * traits = ggml_get_type_traits(type_of(info[0]));
  if (!traits->to_float) throw std::runtime_error(std::string("ggml can't convert ") + traits->type_name + " to F32");
  auto out = info[2].As<Napi::Float32Array>();
  const uint8_t * bytes = info[1].As<Napi::Uint8Array>().Data();
  guarded([&] { traits->to_float(bytes, out.Data(), out.ElementLength()); });
}

// The caller keeps both arrays alive until the callback.
class Resizer : public Napi::AsyncWorker {
 public:
  explicit Resizer(const Napi::CallbackInfo & info)
      : AsyncWorker(info[4].As<Napi::Function>()), rgb(info[0].As<Napi::Uint8Array>().Data()),
        out(reinterpret_cast<uint16_t *>(info[2].As<Napi::Uint8Array>().Data())), threads(info[3].As<Napi::Number>().Int32Value()) {
    const int32_t * sides = info[1].As<Napi::Int32Array>().Data();
    from = {sides[0], sides[1]}, to = {sides[2], sides[3]};
  }

  void Execute() override { resize_rgb(rgb, from, out, to, threads); }

 private:
  const uint8_t * rgb;
  uint16_t * out;
  int threads;
  ImageSize from, to;
};

void resize(const Napi::CallbackInfo & info) { (new Resizer(info))->Queue(); }

Napi::Array list_types(Napi::Env env) {
  Napi::Array types = Napi::Array::New(env);
  for (int id = 0; id < GGML_TYPE_COUNT; id++) {
    const ggml_type_traits * traits = ggml_get_type_traits(ggml_type(id));
    if (traits->blck_size == 0) continue;  // a type that ggml has removed
    Napi::Object entry = Napi::Object::New(env);
    entry["id"] = id;
    entry["name"] = traits->type_name;
    entry["blockSize"] = double(traits->blck_size);
    entry["blockBytes"] = double(traits->type_size);
    types.Set(types.Length(), entry);
  }
  return types;
}

// Node unloads an addon with the last worker thread that uses it, while the devices' threads may still run its code.
void stay_loaded() {
  Dl_info addon;
  dladdr(reinterpret_cast<void *>(&stay_loaded), &addon);
  dlopen(addon.dli_fname, RTLD_LAZY | RTLD_NODELETE);
}

Napi::Object init(Napi::Env env, Napi::Object exports) {
  stay_loaded();
  catch_aborts(report_lost_device);
  ggml_log_set([](ggml_log_level level, const char * text, void *) {
    if (level == GGML_LOG_LEVEL_ERROR) note_error(text);
  }, nullptr);

  Napi::Array operations = Napi::Array::New(env);
  for (const std::string & name : operation_names()) operations.Set(operations.Length(), name);
  exports["operations"] = operations;
  exports["types"] = list_types(env);
  exports["loadBackends"] = Napi::Function::New<load_backends>(env);
  exports["loadBackend"] = Napi::Function::New<load_backend>(env);
  exports["hasCode"] = Napi::Function::New<has_code>(env);
  exports["supports"] = Napi::Function::New<supports>(env);
  exports["tilesProducts"] = Napi::Function::New<tiles>(env);
  exports["quantize"] = Napi::Function::New<quantize>(env);
  exports["dequantize"] = Napi::Function::New<dequantize>(env);
  exports["resize"] = Napi::Function::New<resize>(env);
  exports["Worker"] = define_worker(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(luce, init)

}  // namespace luce
