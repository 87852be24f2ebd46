/*
 * OpenSSL and c-ares refer to these, for modules, services and connections of their own, which the
 * broker never asks for. The C library's versions would load the host's shared libraries into a
 * static program. The linker sends the references here (cmake/broker.cmake).
 */
#include <errno.h>
#include <netdb.h>
#include <stddef.h>

void *__wrap_dlopen(void);
void *__wrap_gethostbyname(void);
void *__wrap_getservbyname(void);
int __wrap_getservbyport_r(void);
int __wrap_getaddrinfo(void);
void __wrap_freeaddrinfo(void);

void *__wrap_dlopen(void)
{
	return NULL;
}

void *__wrap_gethostbyname(void)
{
	return NULL;
}

void *__wrap_getservbyname(void)
{
	return NULL;
}

int __wrap_getservbyport_r(void)
{
	return ENOENT;
}

int __wrap_getaddrinfo(void)
{
	return EAI_FAIL;
}

void __wrap_freeaddrinfo(void)
{
}
