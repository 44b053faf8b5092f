/*
 * Builds an engine from a Caffe SSD, saves it to memory, and detects with one loaded from those
 * bytes alone. PriorBox, Normalize and DetectionOutput need no plugins.
 *
 *     cmake -S examples/caffe-ssd -B build-ssd && cmake --build build-ssd
 *     build-ssd/caffe_ssd deploy.prototxt ssd.caffemodel photo.jpg
 */
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

#include <fovea/fovea.h>

namespace
{

template <typename T> using Owned = std::unique_ptr<T, void (*)(T *)>;

// Calls a function whose last two parameters are its result and an error.
template <typename T, typename Function, typename... Arguments>
Owned<T> make(void (*destroy)(T *), Function create, Arguments... arguments)
{
    T *made = nullptr;
    fv_error err;
    if (create(arguments..., &made, &err) != FV_OK)
        throw std::runtime_error(err.message);
    return Owned<T>(made, destroy);
}

std::vector<char> serialise(const char *prototxt, const char *weights)
{
    fv_model_options options = {};
    options.size = sizeof options;
    options.prototxt = prototxt;
    const auto model = make(fv_model_destroy, fv_model_load, weights, &options);
    const auto engine = make(fv_engine_destroy, fv_engine_create, model.get(), nullptr);

    // Preparing chooses the kernels, so that the saved engine need not choose again.
    const auto context = make(fv_context_destroy, fv_context_create, engine.get());
    void *bytes = nullptr;
    size_t size = 0;
    fv_error err;
    if (fv_context_prepare(context.get(), nullptr, 0, &err) != FV_OK ||
        fv_engine_save_memory(engine.get(), nullptr, &bytes, &size, &err) != FV_OK)
        throw std::runtime_error(err.message);
    const Owned<void> owner(bytes, fv_free);
    return std::vector<char>(static_cast<char *>(bytes), static_cast<char *>(bytes) + size);
}

void detect(const std::vector<char> &saved, const char *path)
{
    // Caffe's usual input. MobileNet-SSD wants a mean and a std of 127.5.
    const fv_setting settings[] = {{"channel_order", "bgr"}, {"mean", "104,117,123"}, {"std", "1"}};
    fv_task_options options = {};
    options.size = sizeof options;
    options.kind = FV_TASK_DETECT;
    options.settings = settings;
    options.setting_count = sizeof settings / sizeof *settings;

    const auto model =
        make(fv_model_destroy, fv_model_load_memory, saved.data(), saved.size(), nullptr);
    const auto task = make(fv_task_destroy, fv_task_create, model.get(), &options);
    const auto photo = make(fv_image_destroy, fv_image_load, path);
    const fv_image *batch[] = {photo.get()};
    const auto result = make(fv_result_destroy, fv_task_run, task.get(), batch, nullptr, 1);

    for (size_t i = 0; i < fv_result_count(result.get()); i++) {
        const fv_finding *found = fv_result_finding(result.get(), i);
        std::printf("%s %.4f at (%.1f, %.1f) to (%.1f, %.1f)\n", found->label, found->score,
                    found->box[0], found->box[1], found->box[2], found->box[3]);
    }
}

} // namespace

int main(int argc, char **argv)
{
    if (argc != 4) {
        std::fprintf(stderr, "usage: %s PROTOTXT CAFFEMODEL PHOTO\n", argv[0]);
        return 2;
    }
    try {
        detect(serialise(argv[1], argv[2]), argv[3]);
    } catch (const std::exception &problem) {
        std::fprintf(stderr, "%s\n", problem.what());
        return 1;
    }
}
