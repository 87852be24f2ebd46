/* execve, execveat, #! scripts and what a new program finds. */
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static void write_script(const char *name, const char *contents)
{
	write_file(name, contents);
	CHECK_OK(chmod(name, 0755));
}

static int try_exec(const char *path)
{
	return execve(path, WORDS("program"), environ);
}

/* Runs the program with these words, and returns what it printed. */
static const char *output_of(const char *path, char *const *words)
{
	CHECK_EXITS(IN_CHILD({
			    CHECK_OK(dup2(CHECK_OK(creat("output", 0644)), STDOUT_FILENO));
			    CHECK_OK(execve(path, words, environ));
		    }),
		    0);
	return read_file("output");
}

HELPER(check_start)
{
	char name[16];

	CHECK(argc == 3 && strcmp(argv[1], "") == 0 && strcmp(argv[2], "two words") == 0);
	CHECK(strcmp(environ[0], "A=1") == 0 && strcmp(environ[1], "odd") == 0 && !environ[2]);
	CHECK_EQ(getauxval(AT_PAGESZ), 4096);
	CHECK_EQ(getauxval(AT_EUID), geteuid());
	CHECK_EQ(getauxval(AT_SECURE), 0);
	CHECK_STREQ((char *)getauxval(AT_EXECFN), "./link"); // NOLINT(performance-no-int-to-ptr)
	CHECK_OK(prctl(PR_GET_NAME, name));
	CHECK_STREQ(name, "link");
	return 0;
}

TEST(a_new_program_gets_its_arguments_environment_and_auxiliary_vector)
{
	CHECK_OK(symlink(check_program, "link"));
	CHECK_EXITS(IN_CHILD({
			    CHECK_OK(execve("./link",
					    WORDS("x", "--helper", "check_start", "", "two words"),
					    WORDS("A=1", "odd")));
		    }),
		    0);
}

HELPER(check_inheritance)
{
	CHECK_OK(fcntl(50, F_GETFD));
	CHECK_FAILS(fcntl(51, F_GETFD), EBADF);
	CHECK(signal(SIGUSR1, SIG_DFL) == SIG_IGN && signal(SIGUSR2, SIG_DFL) == SIG_DFL);
	return 0;
}

TEST(exec_closes_marked_descriptors_and_forgets_handlers)
{
	CHECK_OK(dup3(STDIN_FILENO, 50, 0));
	CHECK_OK(dup3(STDIN_FILENO, 51, O_CLOEXEC));
	signal(SIGUSR1, SIG_IGN);
	signal(SIGUSR2, _exit);
	CHECK_EXITS(IN_CHILD({ exec_helper("check_inheritance", NULL); }), 0);
}

HELPER(check_zeroed)
{
	static volatile char zeroed[3 * 4096];

	for (size_t i = 0; i < sizeof(zeroed); i++)
		CHECK_EQ(zeroed[i], 0);
	return 0;
}

TEST(posix_spawn_runs_a_program_and_reports_a_missing_one)
{
	pid_t child;

	CHECK_EQ(posix_spawn(&child, check_program, NULL, NULL,
			     WORDS("x", "--helper", "check_zeroed"), environ),
		 0);
	CHECK_EXITS(child, 0);
	CHECK_EQ(posix_spawn(&child, "missing", NULL, NULL, WORDS("x"), environ), ENOENT);
}

HELPER(print_addresses)
{
	printf("%p %p %p\n", (void *)&argc, sbrk(0), (void *)stdout);
	return fflush(stdout);
}

TEST(addresses_are_random_unless_that_is_turned_off)
{
	char *const *words = WORDS("x", "--helper", "print_addresses");

	CHECK(strcmp(output_of(check_program, words), output_of(check_program, words)) != 0);
	CHECK_OK(personality(ADDR_NO_RANDOMIZE));
	CHECK_STREQ(output_of(check_program, words), output_of(check_program, words));
}

TEST(a_script_line_gives_one_argument_and_the_scripts_path)
{
	write_script("inner", "#! \t/bin/echo  one  two \t\nignored");
	CHECK_STREQ(output_of("./inner", WORDS("dropped", "last")), "one  two ./inner last\n");
	write_script("outer", "#!./inner");
	CHECK_STREQ(output_of("outer", WORDS("dropped")), "one  two ./inner outer\n");
}

TEST(broken_scripts_fail_and_leave_the_caller_running)
{
	char long_line[400] = "#!";

	write_script("windows", "#!/bin/sh\r\n");
	CHECK_FAILS(try_exec("windows"), ENOENT);
	write_script("itself", "#!./itself\n");
	CHECK_FAILS(try_exec("itself"), ELOOP);
	write_script("empty_line", "#!  \n");
	CHECK_FAILS(try_exec("empty_line"), ENOEXEC);
	write_script("no_line", "echo\n");
	CHECK_FAILS(try_exec("no_line"), ENOEXEC);
	memset(long_line + 2, 'x', sizeof(long_line) - 3);
	write_script("long_line", long_line);
	CHECK_FAILS(try_exec("long_line"), ENOEXEC);
}

TEST(exec_needs_an_executable_regular_file_that_nobody_is_writing)
{
	write_file("plain", "#!/bin/true\n");
	CHECK_FAILS(try_exec("plain"), EACCES);
	CHECK_FAILS(try_exec("."), EACCES);
	CHECK_FAILS(try_exec("plain/below"), ENOTDIR);
	CHECK_FAILS(try_exec(""), ENOENT);
	CHECK_OK(chmod("plain", 0755));
	CHECK_OK(open("plain", O_WRONLY));
	CHECK_FAILS(try_exec("plain"), ETXTBSY);
}

static void write_header(const char *name, Elf64_Ehdr header)
{
	int fd = CHECK_OK(creat(name, 0755));

	CHECK_EQ(write(fd, &header, sizeof(header)), sizeof(header));
	CHECK_OK(close(fd));
}

TEST(damaged_elf_headers_are_refused)
{
	Elf64_Ehdr good, bad;

	CHECK_EQ(read(CHECK_OK(open(check_program, O_RDONLY)), &good, sizeof(good)), sizeof(good));
	write_header("truncated", good);
	CHECK_FAILS(try_exec("truncated"), ENOEXEC);
	bad = good;
	bad.e_type = ET_REL;
	write_header("object", bad);
	CHECK_FAILS(try_exec("object"), ENOEXEC);
	bad = good;
	bad.e_phnum = 0;
	write_header("no_segments", bad);
	CHECK_FAILS(try_exec("no_segments"), ENOEXEC);
}

TEST(arguments_are_checked_for_size_and_bad_pointers)
{
	enum {
		LONGEST = 128 * 1024,
		MANY = 64
	};
	char *text = memset(calloc(1, LONGEST + 1), 'x', LONGEST);
	char *many[MANY + 1] = {0};

	CHECK_FAILS(execve("/bin/true", WORDS("true", text), environ), E2BIG);
	for (int i = 0; i < MANY; i++)
		many[i] = text + 1;
	CHECK_FAILS(execve("/bin/true", many, environ), E2BIG);
	CHECK_FAILS(execve("/bin/true", WORDS("true", bad_address), environ), EFAULT);
	CHECK_FAILS(execve("/bin/true", WORDS("true"), bad_address), EFAULT);
	CHECK_EQ(strlen(output_of("/bin/echo", WORDS("echo", text + 1))), LONGEST);
	free(text);
}

static int exec_at(int dirfd, const char *name, int flags)
{
	return (int)syscall(SYS_execveat, dirfd, name, WORDS("program"), environ, flags);
}

TEST(execveat_runs_a_descriptor)
{
	write_script("script", "#!/bin/sh\nexit 8\n");
	CHECK_OK(symlink("script", "link"));
	int directory = CHECK_OK(open(".", O_PATH));

	CHECK_EXITS(IN_CHILD({ CHECK_OK(exec_at(open("/bin/false", O_PATH), "", AT_EMPTY_PATH)); }),
		    1);
	CHECK_EXITS(IN_CHILD({ CHECK_OK(exec_at(directory, "link", 0)); }), 8);
	CHECK_FAILS(exec_at(directory, "link", AT_SYMLINK_NOFOLLOW), ELOOP);
	CHECK_FAILS(exec_at(open("script", O_RDONLY | O_CLOEXEC), "", AT_EMPTY_PATH), ENOENT);
	CHECK_FAILS(exec_at(999, "script", 0), EBADF);
	CHECK_FAILS(exec_at(directory, "script", AT_REMOVEDIR), EINVAL);
}
