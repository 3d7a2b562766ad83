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
#include <new>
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

// `count` rows of `width` elements. The first starts at element `first`, and each starts `pitch` elements after the one
// before. Column x of an n by n grid is {x, 1, n, n}.
struct Strided {
    // Any integers, which braces alone would refuse to narrow.
    template <class First, class Width, class Pitch, class Count>
    constexpr Strided(First at, Width row_width, Pitch row_pitch, Count rows)
        : first(static_cast<std::size_t>(at)), width(static_cast<std::size_t>(row_width)),
          pitch(static_cast<std::size_t>(row_pitch)), count(static_cast<std::size_t>(rows)) {}

    std::size_t first, width, pitch, count;
};

// Given when a guard is opened, `disjoint` promises that no work uses its elements until it is closed. Work that only
// may write them then runs, and they are neither sent nor checked for it.
enum class Promise : hipskip_access { none = 0, disjoint = HIPSKIP_DISJOINT };
inline constexpr Promise disjoint = Promise::disjoint;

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

namespace detail {

template <class T> class GuardBase {
public:
    T* data() const& noexcept { return handle_ ? data_ : nullptr; }
    // A temporary guard closes at the end of its statement, and its pointer with it. Give the guard a name.
    T* data() const&& = delete;

    // Ends the access before the guard's scope does.
    void close() { check(hipskip_guard_close(handle_.release())); }

protected:
    GuardBase(hipskip_guard* handle, void* data) : handle_(handle), data_(static_cast<T*>(data)) {}

    Owned<hipskip_guard> handle_;
    T* data_;
};

}  // namespace detail

// The host's access to some elements of a buffer. Its pointers and references are valid until it is closed.
template <class T> class [[nodiscard]] Guard : public detail::GuardBase<T> {
public:
    std::size_t size() const noexcept { return this->handle_ ? size_ : 0; }
    T* begin() const& noexcept { return this->data(); }
    T* end() const& noexcept { return this->data() + size(); }
    T* begin() const&& = delete;
    T* end() const&& = delete;
    T& operator[](std::size_t index) const noexcept { return this->data_[index]; }

private:
    friend class Buffer<std::remove_const_t<T>>;
    Guard(hipskip_guard* handle, void* data, std::size_t size) : detail::GuardBase<T>(handle, data), size_(size) {}

    std::size_t size_;
};

// The same for some rows. From data() on they lie at their pitch, and the elements between them are not open.
template <class T> class [[nodiscard]] StridedGuard : public detail::GuardBase<T> {
public:
    T& operator()(std::size_t row, std::size_t index = 0) const noexcept { return this->data_[row * pitch_ + index]; }

private:
    friend class Buffer<std::remove_const_t<T>>;
    StridedGuard(hipskip_guard* handle, void* data, std::size_t pitch)
        : detail::GuardBase<T>(handle, data), pitch_(pitch) {}

    std::size_t pitch_;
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
        hipskip_buffer* handle = nullptr;
        detail::check(hipskip_buffer_create(values, bytes_to_allocate(size), &handle));
        handle_.reset(handle);
    }

    // A buffer whose host side is the program's own array, which stays where it is. Use the array only under guards
    // until the buffer is destroyed, which leaves the newest values in it.
    static Buffer mirror(T* array, std::size_t size) {
        hipskip_buffer* handle = nullptr;
        detail::check(hipskip_buffer_mirror(array, bytes_to_allocate(size), &handle));
        Buffer buffer;
        buffer.handle_.reset(handle);
        return buffer;
    }
    static Buffer mirror(std::vector<T>& array) { return mirror(array.data(), array.size()); }

    std::size_t size() const noexcept { return hipskip_buffer_size(get()) / sizeof(T); }
    hipskip_buffer* get() const noexcept { return handle_.get(); }

    // The pointer for kernels, libraries and HIP calls. Only resize changes it, and asking for it moves nothing.
    T* device() noexcept { return static_cast<T*>(hipskip_buffer_device(get())); }
    const T* device() const noexcept { return static_cast<const T*>(hipskip_buffer_device(get())); }

    Guard<const T> read(std::size_t first = 0, std::size_t count = rest, Promise promise = Promise::none) const {
        return open<const T>(HIPSKIP_READ, promise, first, count);
    }
    // To read and change elements.
    Guard<T> write(std::size_t first = 0, std::size_t count = rest, Promise promise = Promise::none) {
        return open<T>(HIPSKIP_WRITE, promise, first, count);
    }
    // To set every one of the elements. Their old values are not fetched.
    Guard<T> overwrite(std::size_t first = 0, std::size_t count = rest, Promise promise = Promise::none) {
        return open<T>(HIPSKIP_OVERWRITE, promise, first, count);
    }

    StridedGuard<const T> read(const Strided& rows, Promise promise = Promise::none) const {
        return open<const T>(HIPSKIP_READ, promise, rows);
    }
    StridedGuard<T> write(const Strided& rows, Promise promise = Promise::none) {
        return open<T>(HIPSKIP_WRITE, promise, rows);
    }
    StridedGuard<T> overwrite(const Strided& rows, Promise promise = Promise::none) {
        return open<T>(HIPSKIP_OVERWRITE, promise, rows);
    }

    // Copies `count` elements of `source` from `first` on, to the elements from `to` on. Each is copied on the sides that
    // hold it, so none crosses the link.
    void copy_from(const Buffer& source, std::size_t first = 0, std::size_t count = rest, std::size_t to = 0) {
        count = checked_count(to, source.checked_count(first, count));
        if (count)
            detail::check(hipskip_buffer_copy(get(), to * sizeof(T), source.get(), first * sizeof(T), count * sizeof(T)));
    }

    // The elements that remain stay on the sides that hold them, and new ones are zero bytes. device() changes.
    void resize(std::size_t size) {
        if (handle_) detail::check(hipskip_buffer_resize(get(), bytes_to_allocate(size)));
        else *this = Buffer(size);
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
    // Too many elements give a size that nothing has.
    static std::size_t bytes(std::size_t count) noexcept {
        return count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T);
    }

    static std::size_t bytes_to_allocate(std::size_t count) {
        if (bytes(count) == SIZE_MAX) throw Error(HIPSKIP_STATUS_OUT_OF_MEMORY, "the buffer's size in bytes overflows");
        return bytes(count);
    }

    std::size_t checked_count(std::size_t first, std::size_t count) const {
        std::size_t all = size();
        if (first <= all && (count == rest || count <= all - first)) return count == rest ? all - first : count;
        std::string range = count == rest ? "element " : std::to_string(count) + " elements from element ";
        range += std::to_string(first) + ": the buffer has " + std::to_string(all);
        throw Error(HIPSKIP_STATUS_INVALID_ARGUMENT, range.c_str());
    }

    template <class Element>
    Guard<Element> open(hipskip_access access, Promise promise, std::size_t first, std::size_t count) const {
        count = checked_count(first, count);
        access |= static_cast<hipskip_access>(promise);
        hipskip_guard* guard = nullptr;
        void* data = nullptr;
        if (handle_)
            detail::check(hipskip_buffer_open(get(), access, first * sizeof(T), count * sizeof(T), &guard, &data));
        return Guard<Element>(guard, data, count);
    }

    template <class Element>
    StridedGuard<Element> open(hipskip_access access, Promise promise, const Strided& rows) const {
        access |= static_cast<hipskip_access>(promise);
        hipskip_guard* guard = nullptr;
        void* data = nullptr;
        detail::check(hipskip_buffer_open_strided(get(), access, bytes(rows.first), bytes(rows.width), bytes(rows.pitch),
                                                  rows.count, &guard, &data));
        return StridedGuard<Element>(guard, data, rows.pitch);
    }

    detail::Owned<hipskip_buffer> handle_;
};

// Paged memory for std::vector and its like: the host and kernels use the same pointers, and no copies are written.
// Wait for a kernel before the host uses its results, as with any managed memory.
template <class T> struct allocator {
    using value_type = T;

    allocator() = default;
    template <class Other> constexpr allocator(const allocator<Other>&) noexcept {}

    // Throws std::bad_alloc, as containers expect. hipskip_error_message() has the cause.
    [[nodiscard]] T* allocate(std::size_t count) {
        static_assert(alignof(T) <= 256, "paged memory is aligned to 256 bytes");
        if (count > SIZE_MAX / sizeof(T)) throw std::bad_array_new_length();
        void* memory = hipskip_malloc(count * sizeof(T));
        if (!memory && count) throw std::bad_alloc();
        return static_cast<T*>(memory);
    }
    void deallocate(T* memory, std::size_t) noexcept { hipskip_free(memory); }

    template <class Other> constexpr bool operator==(const allocator<Other>&) const noexcept { return true; }
    template <class Other> constexpr bool operator!=(const allocator<Other>&) const noexcept { return false; }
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
