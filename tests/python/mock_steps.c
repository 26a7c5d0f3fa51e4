// For LD_PRELOAD: lets a test stop a process before each of its calls on the files of one folder.
//
// After WatchFolder, each such call prints a line, "CALL PATH", and waits for a byte of input: the
// errno to fail with, or 0 to go on. Other threads wait at their next call. Nothing is synced to
// disk, which no process can tell.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char watched[PATH_MAX];
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

void WatchFolder(const char* folder) {
  pthread_mutex_lock(&turn);
  snprintf(watched, sizeof(watched), "%s", folder);
  pthread_mutex_unlock(&turn);
}

// `name` is relative to the descriptor `at`, as for openat.
static int Fails(const char* call, int at, const char* name) {
  if (watched[0] == '\0') return 0;
  char link[32], start[PATH_MAX] = "", line[3 * PATH_MAX];
  snprintf(link, sizeof(link), "/proc/self/fd/%d", at);
  if (name[0] != '/' && readlink(link, start, sizeof(start) - 1) < 0) return 0;
  const int size =
      snprintf(line, sizeof(line), "%s %s%s%s\n", call, start, *start && *name ? "/" : "", name);
  if (strstr(line, watched) == NULL) return 0;

  unsigned char code = 0;
  pthread_mutex_lock(&turn);
  if (watched[0] != '\0') {
    syscall(SYS_write, STDOUT_FILENO, line, size);
    if (syscall(SYS_read, STDIN_FILENO, &code, 1) != 1) _exit(1);
  }
  pthread_mutex_unlock(&turn);
  if (code != 0) errno = code;
  return code != 0;
}

static int Open(int at, const char* name, int flags, va_list rest) {
  const char* call = flags & O_CREAT ? "create" : flags & O_DIRECTORY ? "list" : "read";
  return Fails(call, at, name) ? -1 : (int)syscall(SYS_openat, at, name, flags, va_arg(rest, int));
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int result = Open(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return result;
}

int openat(int at, const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int result = Open(at, name, flags, rest);
  va_end(rest);
  return result;
}

DIR* opendir(const char* path) {
  DIR* (*real)(const char*) = dlsym(RTLD_NEXT, "opendir");
  return Fails("list", AT_FDCWD, path) ? NULL : real(path);
}

// What `fstatat`, `stat` and `lstat` call in a program that was built for glibc before 2.33.
int __fxstatat(int version, int at, const char* name, struct stat* status, int flags) {
  return Fails("stat", at, name) ? -1 : (int)syscall(SYS_newfstatat, at, name, status, flags);
}

int __xstat(int version, const char* path, struct stat* status) {
  return __fxstatat(version, AT_FDCWD, path, status, 0);
}

int __lxstat(int version, const char* path, struct stat* status) {
  return __fxstatat(version, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

ssize_t write(int file, const void* bytes, size_t size) {
  return Fails("write", file, "") ? -1 : syscall(SYS_write, file, bytes, size);
}

int fsync(int file) { return Fails("sync", file, "") ? -1 : 0; }

int mkdir(const char* path, mode_t mode) {
  return Fails("create", AT_FDCWD, path) ? -1 : (int)syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}

int renameat2(int from_at, const char* from, int to_at, const char* to, unsigned flags) {
  if (Fails("publish", to_at, to)) return -1;
  return (int)syscall(SYS_renameat2, from_at, from, to_at, to, flags);
}

int rename(const char* from, const char* to) { return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0); }

int unlinkat(int at, const char* name, int flags) {
  return Fails("remove", at, name) ? -1 : (int)syscall(SYS_unlinkat, at, name, flags);
}

int unlink(const char* path) { return unlinkat(AT_FDCWD, path, 0); }

int rmdir(const char* path) { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
