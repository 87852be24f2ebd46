/* Actions, masks and what fork and exec do to them. */
#include <sched.h>
#include <stdlib.h>

#include "signal_helpers.h"

static void (*current_handler(int signal))(int)
{
	struct sigaction action;

	CHECK_OK(sigaction(signal, NULL, &action));
	return action.sa_handler;
}

TEST(sigaction_refuses_bad_arguments)
{
	struct sigaction action = {.sa_handler = SIG_IGN};
	uint64_t raw[4];

	CHECK_FAILS(sigaction(SIGKILL, &action, NULL), EINVAL);
	CHECK_FAILS(sigaction(SIGSTOP, &action, NULL), EINVAL);
	CHECK(current_handler(SIGKILL) == SIG_DFL);
	CHECK_FAILS(syscall(SYS_rt_sigaction, 0, NULL, raw, KERNEL_SIGSET_BYTES), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigaction, 65, NULL, raw, KERNEL_SIGSET_BYTES), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, NULL, raw, 4), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, bad_address, NULL, KERNEL_SIGSET_BYTES),
		    EFAULT);
	CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, NULL, bad_address, KERNEL_SIGSET_BYTES),
		    EFAULT);
}

TEST(sigaction_drops_unknown_flags_and_unblockable_signals)
{
	const int never_supported = 0x400;
	struct sigaction action = {.sa_handler = SIG_IGN, .sa_flags = SA_RESTART | never_supported};

	sigfillset(&action.sa_mask);
	CHECK_OK(sigaction(SIGUSR1, &action, NULL));
	CHECK_OK(sigaction(SIGUSR1, NULL, &action));
	CHECK_EQ(action.sa_flags & (SA_RESTART | never_supported), SA_RESTART);
	CHECK(sigismember(&action.sa_mask, SIGTERM));
	CHECK(!sigismember(&action.sa_mask, SIGKILL));
}

TEST(default_actions_end_the_process_or_do_nothing)
{
	const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGKILL, SIGSEGV, SIGIO, SIGRTMAX};
	const int harmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH};

	for (size_t i = 0; i < sizeof(fatal) / sizeof(*fatal); i++)
		CHECK_KILLED(IN_CHILD(raise(fatal[i])), fatal[i]);
	for (size_t i = 0; i < sizeof(harmless) / sizeof(*harmless); i++)
		CHECK_EXITS(IN_CHILD(raise(harmless[i])), 0);
}

static bool own_blocked, other_blocked;

static void note_mask(int signal, siginfo_t *info, void *context)
{
	own_blocked = is_blocked(signal);
	other_blocked = is_blocked(SIGUSR2);
}

TEST(a_handler_runs_with_its_signal_and_its_mask_blocked)
{
	struct sigaction action = {
		.sa_sigaction = note_mask, .sa_flags = SA_SIGINFO, .sa_mask = set_of(SIGUSR2)};

	CHECK_OK(sigaction(SIGUSR1, &action, NULL));
	raise(SIGUSR1);
	CHECK(own_blocked && other_blocked);
	CHECK(!is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));

	handle(SIGUSR1, note_mask, SA_NODEFER);
	raise(SIGUSR1);
	CHECK(!own_blocked && !other_blocked);
}

TEST(sa_resethand_runs_the_handler_once)
{
	handle(SIGURG, record_signal, SA_RESETHAND);
	raise(SIGURG);
	raise(SIGURG);
	CHECK_EQ(seen.count, 1);
	CHECK(current_handler(SIGURG) == SIG_DFL);
}

TEST(a_blocked_signal_waits_and_does_not_pile_up)
{
	handle(SIGUSR1, record_signal, 0);
	change_mask(SIG_BLOCK, SIGUSR1);
	raise(SIGUSR1);
	raise(SIGUSR1);
	CHECK(is_pending(SIGUSR1));
	CHECK_EQ(seen.count, 0);
	change_mask(SIG_UNBLOCK, SIGUSR1);
	CHECK_EQ(seen.count, 1);
	CHECK(!is_pending(SIGUSR1));
}

TEST(ignoring_discards_what_is_pending_but_not_what_comes_while_blocked)
{
	change_mask(SIG_BLOCK, SIGUSR1);
	raise(SIGUSR1);
	signal(SIGUSR1, SIG_IGN);
	CHECK(!is_pending(SIGUSR1));
	raise(SIGUSR1);
	CHECK(is_pending(SIGUSR1));
}

TEST(sigprocmask_checks_its_arguments_and_never_blocks_kill)
{
	sigset_t set;

	sigfillset(&set);
	CHECK_OK(sigprocmask(SIG_SETMASK, &set, NULL));
	CHECK(is_blocked(SIGTERM) && !is_blocked(SIGKILL) && !is_blocked(SIGSTOP));
	CHECK_FAILS(sigprocmask(99, &set, NULL), EINVAL);
	CHECK_OK(sigprocmask(99, NULL, &set));
	CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &set, NULL, 7), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, bad_address, NULL, KERNEL_SIGSET_BYTES),
		    EFAULT);
	CHECK_FAILS(syscall(SYS_rt_sigpending, &set, KERNEL_SIGSET_BYTES + 1), EINVAL);
	CHECK_FAILS(syscall(SYS_rt_sigpending, bad_address, KERNEL_SIGSET_BYTES), EFAULT);
}

static int order[3], order_count;

static void note_order(int signal, siginfo_t *info, void *context)
{
	order[order_count++] = signal;
}

TEST(signals_unblocked_together_nest_so_the_last_taken_runs_first)
{
	const int signals[] = {SIGRTMIN, SIGINT, SIGSEGV};
	sigset_t none;

	for (int i = 0; i < 3; i++) {
		handle(signals[i], note_order, 0);
		change_mask(SIG_BLOCK, signals[i]);
		raise(signals[i]);
	}
	sigemptyset(&none);
	CHECK_OK(sigprocmask(SIG_SETMASK, &none, NULL));
	for (int i = 0; i < 3; i++)
		CHECK_EQ(order[i], signals[i]);
}

TEST(fork_copies_actions_and_mask_but_nothing_pending)
{
	handle(SIGUSR1, record_signal, 0);
	change_mask(SIG_BLOCK, SIGUSR2);
	raise(SIGUSR2);
	CHECK_EXITS(IN_CHILD({
			    CHECK(is_blocked(SIGUSR2) && !is_pending(SIGUSR2));
			    raise(SIGUSR1);
			    CHECK_EQ(seen.count, 1);
			    signal(SIGUSR1, SIG_IGN);
		    }),
		    0);
	CHECK(current_handler(SIGUSR1) != SIG_IGN);
}

HELPER(inspect_after_exec)
{
	stack_t stack;

	CHECK(current_handler(SIGUSR1) == SIG_DFL);
	CHECK(current_handler(SIGTERM) == SIG_IGN);
	CHECK(is_blocked(SIGUSR2) && is_pending(SIGUSR2));
	CHECK_OK(sigaltstack(NULL, &stack));
	CHECK_EQ(stack.ss_flags, SS_DISABLE);
	return 0;
}

TEST(exec_drops_handlers_and_keeps_the_rest)
{
	static char memory[65536];

	CHECK_EXITS(IN_CHILD({
			    handle(SIGUSR1, record_signal, 0);
			    signal(SIGTERM, SIG_IGN);
			    change_mask(SIG_BLOCK, SIGUSR2);
			    raise(SIGUSR2);
			    CHECK_OK(sigaltstack(&(stack_t){memory, 0, sizeof(memory)}, NULL));
			    exec_helper("inspect_after_exec", NULL);
		    }),
		    0);
}

static int ignore_usr1(void *unused)
{
	signal(SIGUSR1, SIG_IGN);
	return 0;
}

TEST(clone_sighand_shares_actions_between_processes)
{
	static char stack[65536];

	CHECK_EXITS(CHECK_OK(clone(ignore_usr1, stack + sizeof(stack),
				   CLONE_VM | CLONE_SIGHAND | SIGCHLD, NULL)),
		    0);
	CHECK(current_handler(SIGUSR1) == SIG_IGN);
}
