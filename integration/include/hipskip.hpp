// Mirrored buffers for HIP programs: a thin C++17 layer over hipskip.h. Link libhipskip ahead of libamdhip64.
//
//     hipskip::Buffer<float> x(values), y(n);
//     scale<<<blocks, 256>>>(x.device(), y.device(), n);  // uploads x
//     for (float value : y.read()) use(value);            // waits, and downloads y
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "hipskip.h"

namespace hipskip {

// What every function here throws.
class Error : public std::runtime_error {
public:
    Error(hipskip_status status, const char* message) : std::runtime_error(message), status_(status) {}
    hipskip_status status() const noexcept { return status_; }

private:
    hipskip_status status_;
};

// As a count: all the elements from the first one asked for.
inline constexpr std::size_t rest = SIZE_MAX;

namespace detail {

inline void check(hipskip_status status) {
    if (status != HIPSKIP_STATUS_OK) throw Error(status, hipskip_error_message());
}

struct Release {
    void operator()(hipskip_buffer* buffer) const noexcept { hipskip_buffer_destroy(buffer); }
    void operator()(hipskip_guard* guard) const noexcept { hipskip_guard_close(guard); }
    void operator()(hipskip_module* module) const noexcept { hipskip_module_destroy(module); }
    void operator()(hipskip_kernel* kernel) const noexcept { hipskip_kernel_destroy(kernel); }
};

template <class Handle> using Owned = std::unique_ptr<Handle, Release>;

// The compiler passes a struct that holds one pointer as that pointer.
template <class T>
inline constexpr std::size_t size_of =
    sizeof(T) == sizeof(void*) && !std::is_arithmetic_v<T> && !std::is_enum_v<T> ? HIPSKIP_POINTER : sizeof(T);

}  // namespace detail

template <class T> class Buffer;

// The host's access to some elements of a buffer. Its pointers and references are valid until it is closed.
template <class T> class [[nodiscard]] Guard {
public:
    T* data() const noexcept { return handle_ ? data_ : nullptr; }
    std::size_t size() const noexcept { return handle_ ? size_ : 0; }
    T* begin() const noexcept { return data(); }
    T* end() const noexcept { return data() + size(); }
    T& operator[](std::size_t index) const noexcept { return data_[index]; }

    // Ends the access before the guard's scope does.
    void close() { detail::check(hipskip_guard_close(handle_.release())); }

private:
    friend class Buffer<std::remove_const_t<T>>;
    Guard(hipskip_guard* handle, void* data, std::size_t size)
        : handle_(handle), data_(static_cast<T*>(data)), size_(size) {}

    detail::Owned<hipskip_guard> handle_;
    T* data_;
    std::size_t size_;
};

// An array with one copy on the host and one on the current device, kept in step by moving only what is needed.
template <class T> class Buffer {
    static_assert(std::is_trivially_copyable_v<T>, "elements are copied as bytes");
    static_assert(alignof(T) <= 256, "buffers are aligned to 256 bytes");

public:
    // No elements, and no memory.
    Buffer() = default;
    // `size` elements of zero bytes.
    explicit Buffer(std::size_t size) : Buffer(nullptr, size) {}
    explicit Buffer(const std::vector<T>& values) : Buffer(values.data(), values.size()) {}
    Buffer(std::initializer_list<T> values) : Buffer(values.begin(), values.size()) {}
    Buffer(const T* values, std::size_t size) {
        if (size > SIZE_MAX / sizeof(T)) throw Error(HIPSKIP_STATUS_OUT_OF_MEMORY, "the buffer's size in bytes overflows");
        hipskip_buffer* handle = nullptr;
        detail::check(hipskip_buffer_create(values, size * sizeof(T), &handle));
        handle_.reset(handle);
    }

    std::size_t size() const noexcept { return hipskip_buffer_size(get()) / sizeof(T); }
    hipskip_buffer* get() const noexcept { return handle_.get(); }

    // The pointer for kernels, libraries and HIP calls. It never changes, and asking for it moves nothing.
    T* device() noexcept { return static_cast<T*>(hipskip_buffer_device(get())); }
    const T* device() const noexcept { return static_cast<const T*>(hipskip_buffer_device(get())); }

    Guard<const T> read(std::size_t first = 0, std::size_t count = rest) const {
        return open<const T>(HIPSKIP_READ, first, count);
    }
    // To read and change elements.
    Guard<T> write(std::size_t first = 0, std::size_t count = rest) { return open<T>(HIPSKIP_WRITE, first, count); }
    // To set every one of the elements. Their old values are not fetched.
    Guard<T> overwrite(std::size_t first = 0, std::size_t count = rest) {
        return open<T>(HIPSKIP_OVERWRITE, first, count);
    }

    // Says that the values of these elements no longer matter, so that they are not copied either way.
    void discard(std::size_t first = 0, std::size_t count = rest) {
        count = checked_count(first, count);
        if (count) detail::check(hipskip_buffer_discard(get(), first * sizeof(T), count * sizeof(T)));
    }
    // Sets these elements to zero bytes without a copy.
    void zero(std::size_t first = 0, std::size_t count = rest) {
        count = checked_count(first, count);
        if (count) detail::check(hipskip_buffer_zero(get(), first * sizeof(T), count * sizeof(T)));
    }

    // The device pointer of these elements, for a use that passes through no HIP call, such as a network card's. It
    // brings them up to date on the device and waits. The use must be over before they are used in any other way.
    T* hand_over(hipskip_access access, std::size_t first = 0, std::size_t count = rest) {
        count = checked_count(first, count);
        if (count) detail::check(hipskip_buffer_hand_over(get(), access, first * sizeof(T), count * sizeof(T)));
        return device() + first;
    }

    // Names the buffer in errors and decisions.
    void set_name(const std::string& name) { detail::check(hipskip_buffer_set_name(get(), name.c_str())); }

    std::vector<T> to_vector() const {
        Guard<const T> all = read();
        return std::vector<T>(all.begin(), all.end());
    }

private:
    std::size_t checked_count(std::size_t first, std::size_t count) const {
        std::size_t all = size();
        if (first <= all && (count == rest || count <= all - first)) return count == rest ? all - first : count;
        std::string range = count == rest ? "element " : std::to_string(count) + " elements from element ";
        range += std::to_string(first) + ": the buffer has " + std::to_string(all);
        throw Error(HIPSKIP_STATUS_INVALID_ARGUMENT, range.c_str());
    }

    template <class Element> Guard<Element> open(hipskip_access access, std::size_t first, std::size_t count) const {
        count = checked_count(first, count);
        hipskip_guard* guard = nullptr;
        void* data = nullptr;
        if (handle_)
            detail::check(hipskip_buffer_open(get(), access, first * sizeof(T), count * sizeof(T), &guard, &data));
        return Guard<Element>(guard, data, count);
    }

    detail::Owned<hipskip_buffer> handle_;
};

// A grid or block size. HIP's dim3 converts to it.
struct Dim3 : hipskip_dim3 {
    constexpr Dim3(std::uint32_t width = 1, std::uint32_t height = 1, std::uint32_t depth = 1)
        : hipskip_dim3{width, height, depth} {}
    template <class Other, class = decltype(std::declval<Other>().z)>
    constexpr Dim3(const Other& other) : hipskip_dim3{other.x, other.y, other.z} {}
};

// What stands between <<< and >>>.
struct Config {
    Dim3 grid, block;
    std::uint32_t shared_bytes = 0;
    void* stream = nullptr;
};

// A kernel of a Module. It keeps the module loaded.
class Kernel {
public:
    // Arguments are passed as they are, so each needs the size of its parameter. Pass a buffer's device().
    template <class... Args> void launch(const Config& config, const Args&... args) const {
        static_assert((std::is_trivially_copyable_v<Args> && ...), "arguments are copied as bytes");
        static_assert((!std::is_array_v<Args> && ...), "a host array is no kernel argument");
        static constexpr std::size_t sizes[] = {detail::size_of<Args>..., 0};
        const void* const values[] = {std::addressof(args)..., nullptr};
        const hipskip_config shape{config.grid, config.block, config.shared_bytes, config.stream};
        detail::check(hipskip_launch(handle_.get(), &shape, values, sizes, sizeof...(Args)));
    }

private:
    friend class Module;
    explicit Kernel(hipskip_kernel* handle) : handle_(handle) {}
    detail::Owned<hipskip_kernel> handle_;
};

// A code object or offload bundle, loaded on the current device.
class Module {
public:
    explicit Module(const std::string& path) {
        hipskip_module* handle = nullptr;
        detail::check(hipskip_module_load(path.c_str(), &handle));
        handle_.reset(handle);
    }
    Module(const void* image, std::size_t size) {
        hipskip_module* handle = nullptr;
        detail::check(hipskip_module_load_data(image, size, &handle));
        handle_.reset(handle);
    }

    Kernel kernel(const std::string& name) const {
        hipskip_kernel* handle = nullptr;
        detail::check(hipskip_module_kernel(handle_.get(), name.c_str(), &handle));
        return Kernel(handle);
    }

private:
    detail::Owned<hipskip_module> handle_;
};

// The copies and waits made and skipped for the mirrored buffers of the current device.
inline hipskip_statistics statistics() {
    hipskip_statistics statistics{};
    detail::check(hipskip_get_statistics(&statistics));
    return statistics;
}

// The same by reason, as lines of text.
inline std::string reasons() {
    const char* text = nullptr;
    detail::check(hipskip_get_reasons(&text));
    return text;
}

// The latest decisions one by one, each with its buffer, bytes and kernel.
inline std::string decisions() {
    const char* text = nullptr;
    detail::check(hipskip_get_decisions(&text));
    return text;
}

}  // namespace hipskip
