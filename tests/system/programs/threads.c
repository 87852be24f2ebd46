/* Threads, a signal, a child and the maths library, for any C library and any way of linking. */
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#define THREADS 4
#define ROUNDS 20000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;
static _Thread_local long own_rounds;
static volatile sig_atomic_t caught;

static void *count(void *unused)
{
	for (; own_rounds < ROUNDS; own_rounds++) {
		pthread_mutex_lock(&lock);
		total++;
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static void on_signal(int number)
{
	caught = number;
}

int main(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, count, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);

	int status = system("exit 5");
	printf("%ld %.4f %d %d\n", total, sqrt((double)total), caught, WEXITSTATUS(status));
	return 0;
}
