// The addon's functions that need no open device. `native.ts` in @luce/ggml types them.
#include <dlfcn.h>
#include <napi.h>

#include <stdexcept>

#include "addon/device.h"
#include "addon/guard.h"
#include "addon/worker.h"

namespace luce {
namespace {

ggml_type type_of(const Napi::Value & value) { return ggml_type(value.As<Napi::Number>().Int32Value()); }

// The devices from number `first` on.
Napi::Array list_devices(const Napi::CallbackInfo & info, size_t first) {
  Napi::Array devices = Napi::Array::New(info.Env());
  for (size_t i = first; i < ggml_backend_dev_count(); i++) {
    ggml_backend_dev_t device = ggml_backend_dev_get(i);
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

Napi::Value load_backends(const Napi::CallbackInfo & info) {
  ggml_backend_load_all_from_path(info[0].ToString().Utf8Value().c_str());
  return list_devices(info, 0);
}

Napi::Value load_backend(const Napi::CallbackInfo & info) {
  const std::string path = info[0].ToString();
  // ggml does not report why a library failed to load.
  if (!dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) throw std::runtime_error(dlerror());
  const size_t before = ggml_backend_dev_count();
  if (!ggml_backend_load(path.c_str())) throw std::runtime_error("it is no back end for this version of ggml");
  return list_devices(info, before);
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

Napi::Object init(Napi::Env env, Napi::Object exports) {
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
  exports["supports"] = Napi::Function::New<supports>(env);
  exports["tilesProducts"] = Napi::Function::New<tiles>(env);
  exports["quantize"] = Napi::Function::New<quantize>(env);
  exports["dequantize"] = Napi::Function::New<dequantize>(env);
  exports["Worker"] = define_worker(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(luce, init)

}  // namespace luce
