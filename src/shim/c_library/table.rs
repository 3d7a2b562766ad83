//! The functions that are hooked, each with the places of its plain pointers. The build script reads their names here.

use std::ffi::CStr;
use std::ptr;

use super::bounce::Flow::{FromMemory, FromSocket, ToMemory, ToSocket};
use super::function::Treatment::{Bytes, Items, Nested, Nothing, Remote, SystemCall, Unmap, Vector};
use super::function::{Function, Target, Treatment};
use super::nested;
use crate::shim::system::runtime::Cached;

macro_rules! hooks {
    ($($name:ident($($place:literal),*) $(=> $treatment:expr)?;)*) => {
        pub fn hook(name: &[u8]) -> Option<Target> {
            $(if name == stringify!($name).as_bytes() {
                const TREATMENT: Treatment = [$($treatment,)? Nothing][0];
                static FUNCTION: Function = Function {
                    name: stringify!($name),
                    symbol: symbol(concat!(stringify!($name), "\0")),
                    pointers: &[$($place),*],
                    treatment: TREATMENT,
                    next: Cached::new(ptr::null()),
                };
                unsafe extern "C-unwind" fn hook(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64) -> u64 {
                    // SAFETY: they are the program's arguments.
                    unsafe { FUNCTION.call(TREATMENT, [a, b, c, d, e, f, g]) }
                }
                return Some(hook);
            })*
            None
        }
    };
}

const fn symbol(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(symbol) => symbol,
        Err(_) => panic!("a name ends in its only NUL"),
    }
}

hooks! {
    // Bytes that move through a copy.
    read() => Bytes { at: 1, flow: ToMemory };
    __read_chk() => Bytes { at: 1, flow: ToMemory };
    pread() => Bytes { at: 1, flow: ToMemory };
    pread64() => Bytes { at: 1, flow: ToMemory };
    __pread_chk() => Bytes { at: 1, flow: ToMemory };
    __pread64_chk() => Bytes { at: 1, flow: ToMemory };
    recv() => Bytes { at: 1, flow: FromSocket(3) };
    __recv_chk() => Bytes { at: 1, flow: FromSocket(4) };
    recvfrom(4, 5) => Bytes { at: 1, flow: FromSocket(3) };
    __recvfrom_chk(5, 6) => Bytes { at: 1, flow: FromSocket(4) };
    getrandom() => Bytes { at: 0, flow: ToMemory };
    write() => Bytes { at: 1, flow: FromMemory };
    pwrite() => Bytes { at: 1, flow: FromMemory };
    pwrite64() => Bytes { at: 1, flow: FromMemory };
    send() => Bytes { at: 1, flow: ToSocket(3) };
    sendto(4) => Bytes { at: 1, flow: ToSocket(3) };
    fread() => Items { size: 1, flow: ToMemory };
    fread_unlocked() => Items { size: 1, flow: ToMemory };
    __fread_chk() => Items { size: 2, flow: ToMemory };
    __fread_unlocked_chk() => Items { size: 2, flow: ToMemory };
    fwrite() => Items { size: 1, flow: FromMemory };
    fwrite_unlocked() => Items { size: 1, flow: FromMemory };
    readv() => Vector(ToMemory);
    preadv() => Vector(ToMemory);
    preadv64() => Vector(ToMemory);
    preadv2() => Vector(ToMemory);
    preadv64v2() => Vector(ToMemory);
    writev() => Vector(FromMemory);
    pwritev() => Vector(FromMemory);
    pwritev64() => Vector(FromMemory);
    pwritev2() => Vector(FromMemory);
    pwritev64v2() => Vector(FromMemory);
    process_vm_readv(3) => Remote(ToMemory);
    process_vm_writev(3) => Remote(FromMemory);

    // Pointers in structures.
    sendmsg(1) => Nested(nested::message);
    recvmsg(1) => Nested(nested::message);
    sendmmsg(1) => Nested(nested::messages);
    recvmmsg(1, 4) => Nested(nested::messages);
    vmsplice() => Nested(nested::pieces);
    aio_read(0) => Nested(nested::request);
    aio_read64(0) => Nested(nested::request);
    aio_write(0) => Nested(nested::request);
    aio_write64(0) => Nested(nested::request);
    lio_listio() => Nested(nested::anything);
    lio_listio64() => Nested(nested::anything);
    _Fork() => Nested(nested::anything);
    execv(0, 1) => Nested(nested::strings::<1>);
    execvp(0, 1) => Nested(nested::strings::<1>);
    execve(0, 1, 2) => Nested(nested::strings::<1>);
    execvpe(0, 1, 2) => Nested(nested::strings::<1>);
    posix_spawn(1, 4, 5) => Nested(nested::strings::<4>);
    posix_spawnp(1, 4, 5) => Nested(nested::strings::<4>);
    syscall() => SystemCall;

    // The mapping itself, and pinning by a network card.
    munmap() => Unmap;
    mprotect(0);
    pkey_mprotect(0);
    madvise(0);
    posix_madvise(0);
    mlock(0);
    mlock2(0);
    msync(0);
    mincore(0, 2);
    ibv_reg_mr(1);
    ibv_reg_mr_iova(1);
    ibv_reg_mr_iova2(1);

    // Words that Linux reads while a thread waits.
    pthread_mutex_lock(0);
    pthread_mutex_timedlock(0);
    pthread_mutex_clocklock(0);
    pthread_cond_wait(0);
    pthread_cond_timedwait(0);
    pthread_cond_clockwait(0);
    pthread_rwlock_rdlock(0);
    pthread_rwlock_wrlock(0);
    pthread_barrier_wait(0);
    sem_wait(0);
    sem_timedwait(0);
    sem_clockwait(0);

    // Strings, and buffers that stdio uses later.
    puts(0);
    fputs(0);
    fputs_unlocked(0);
    setvbuf(1);
    setbuf(1);
    setbuffer(1);

    // Paths, and what is told of files.
    open(0);
    open64(0);
    __open_2(0);
    __open64_2(0);
    creat(0);
    creat64(0);
    fopen(0);
    fopen64(0);
    freopen(0);
    freopen64(0);
    opendir(0);
    mkstemp(0);
    mkstemp64(0);
    mkdtemp(0);
    mkdir(0);
    mkfifo(0);
    rmdir(0);
    chdir(0);
    unlink(0);
    remove(0);
    access(0);
    chmod(0);
    chown(0);
    truncate(0);
    truncate64(0);
    getcwd(0);
    __getcwd_chk(0);
    system(0);
    popen(0);
    openat(1);
    openat64(1);
    __openat_2(1);
    __openat64_2(1);
    mkdirat(1);
    unlinkat(1);
    faccessat(1);
    fstat(1);
    fstat64(1);
    fstatfs(1);
    fstatfs64(1);
    getdents64(1);
    rename(0, 1);
    link(0, 1);
    symlink(0, 1);
    readlink(0, 1);
    __readlink_chk(0, 1);
    realpath(0, 1);
    stat(0, 1);
    stat64(0, 1);
    lstat(0, 1);
    lstat64(0, 1);
    statfs(0, 1);
    statfs64(0, 1);
    fstatat(1, 2);
    fstatat64(1, 2);
    readlinkat(1, 2);
    statx(1, 4);
    renameat(1, 3);

    // Descriptors, sockets and queues.
    pipe(0);
    pipe2(0);
    poll(0);
    __poll_chk(0);
    ppoll(0, 2);
    select(1, 2, 3, 4);
    pselect(1, 2, 3, 4);
    ioctl(2);
    sendfile(2);
    sendfile64(2);
    splice(1, 3);
    copy_file_range(1, 3);
    epoll_wait(1);
    epoll_pwait(1);
    bind(1);
    connect(1);
    msgsnd(1);
    msgrcv(1);
    mq_send(1);
    mq_timedsend(1);
    mq_receive(1, 3);
    mq_timedreceive(1, 3);
    accept(1, 2);
    accept4(1, 2);
    getsockname(1, 2);
    getpeername(1, 2);
    epoll_ctl(3);
    socketpair(3);
    setsockopt(3);
    getsockopt(3, 4);

    // Times, and what is told of processes.
    getentropy(0);
    uname(0);
    sysinfo(0);
    times(0);
    wait(0);
    getrusage(1);
    getrlimit(1);
    getrlimit64(1);
    waitpid(1);
    nanosleep(0, 1);
    clock_nanosleep(2, 3);
    wait4(1, 3);
    sched_getaffinity(2);
    sched_setaffinity(2);
}
