// Prints a line for each SIGTERM and SIGUSR1, until SIGUSR2. With an argument, it first leaves its process group.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char** argv) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (argc > 1) setpgid(0, 0);
    alarm(120);  // A lost signal fails the test instead of hanging it.
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int signal; sigwait(&signals, &signal) == 0 && signal != SIGUSR2;) {
        puts(signal == SIGTERM ? "term" : "mark");
    }
    return 42;
}
