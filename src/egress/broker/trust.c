#include "egress/broker/trust.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/host_fd.h"
#include "base/host_io.h"
#include "base/random.h"
#include "egress/broker/key_store.h"
#include "egress/broker/pem.h"

#define MAX_FILE_BYTES (16 * MIB)
#define DAY_SECONDS 86400L
#define DAYS_VALID 365
/* As ALPN lists them. */
#define HTTP1 "\x08http/1.1"
#define HTTP2 "\x02h2"

DEFINE_AUTO(certificate, X509 *, X509_free);
DEFINE_AUTO(tls, SSL *, SSL_free);

struct extension {
	int id;
	const char *value;
};

/* Appends the file's certificates and nothing else: the guest sees them, and it may hold a key. */
static int read_certificates(const char *path, struct text *pem)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	AUTO(text) struct text file = {0};
	int count = 0;

	if (fd < 0)
		return -errno;
	TRY(host_read_all(fd, MAX_FILE_BYTES, &file));
	PEM_EACH_CERTIFICATE(next, &file) {
		const char *end = strstr(next + strlen(PEM_BEGIN), "-----");

		if (!end || strncmp(end, PEM_END, strlen(PEM_END)) != 0)
			return -EBADMSG;
		text_printf(pem, "%.*s" PEM_END "\n", (int)(end - next), next);
		count++;
	}
	return pem->failed ? -ENOMEM : count;
}

/* Passes over a damaged one. Returns how many it has added, or -ENOMEM. */
static int add_roots(SSL_CTX *context, const struct text *pem)
{
	int count = 0;

	PEM_EACH_CERTIFICATE(start, pem) {
		errno = 0;

		AUTO(bio) BIO *input = pem_open_at(pem, start);
		AUTO(certificate)
		X509 *root = input ? PEM_read_bio_X509(input, NULL, NULL, NULL) : NULL;
		if (root && X509_STORE_add_cert(SSL_CTX_get_cert_store(context), root))
			count++;
		else if (errno == ENOMEM)
			return -ENOMEM;
	}
	ERR_clear_error();
	return count;
}

static int refuse_file(const char *origin, const char *path, struct error *error)
{
	return error_set(
		error, -EINVAL,
		"%s %.512s: expected whole certificates in PEM, which start with " PEM_BEGIN,
		origin, path);
}

/* Returns how many it has, which is at least one. `origin` is what has named it. */
static int read_named_file(const char *origin, const char *path, struct text *pem,
			   struct error *error)
{
	int count = read_certificates(path, pem);

	if (count < 0 && count != -EBADMSG)
		return error_set(error, count, "%s %.512s: %s", origin, path, errno_text(count));
	return count > 0 ? count : refuse_file(origin, path, error);
}

static int add_ca_file(struct trust *trust, const char *origin, const char *path,
		       struct error *error)
{
	AUTO(text) struct text pem = {0};
	int count = TRY(read_named_file(origin, path, &pem, error));
	int added = add_roots(trust->as_client, &pem);

	if (added < 0)
		return error_set(error, added, "no memory for roots");
	if (added != count)
		return refuse_file(origin, path, error);
	text_puts(&trust->added_roots, pem.data);
	return 0;
}

/* One who names a file may mean to trust fewer than the system does, so nothing stands in for it.
 */
static int read_system_roots(struct trust *trust, struct error *error)
{
	static const char *const bundles[] = {
		"/etc/ssl/certs/ca-certificates.crt",
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
		"/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem",
	};
	const char *named = getenv("SSL_CERT_FILE");

	if (named && *named) {
		TRY(read_named_file("SSL_CERT_FILE", named, &trust->system_roots, error));
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(bundles) && trust->system_roots.length == 0; i++)
		read_certificates(bundles[i], &trust->system_roots);
	return 0;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
	X509V3_CTX context;
	bool added = true;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; added && extensions->value; extensions++) {
		X509_EXTENSION *made =
			X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);

		added = made && X509_add_ext(certificate, made, -1);
		X509_EXTENSION_free(made);
	}
	return added;
}

/* The first certificate to be issued is the authority's own. */
static X509 *issue(const struct trust *trust, const char *subject, EVP_PKEY *key,
		   const struct extension *extensions)
{
	AUTO(certificate) X509 *made = X509_new();
	X509 *issuer = trust->authority ?: made;

	if (!made || !X509_set_version(made, X509_VERSION_3) ||
	    !ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), random_u64() >> 1) ||
	    !X509_gmtime_adj(X509_getm_notBefore(made), -DAY_SECONDS) ||
	    !X509_gmtime_adj(X509_getm_notAfter(made), DAYS_VALID * DAY_SECONDS) ||
	    !X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
					(const unsigned char *)subject, -1, -1, 0) ||
	    !X509_set_issuer_name(made, X509_get_subject_name(issuer)) ||
	    !X509_set_pubkey(made, key) || !add_extensions(made, issuer, extensions) ||
	    !X509_sign(made, trust->authority_key, EVP_sha256()))
		return NULL;
	return TAKE(made);
}

static bool create_authority(struct trust *trust)
{
	static const struct extension extensions[] = {
		{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
		{NID_key_usage, "critical,keyCertSign"},
		{NID_subject_key_identifier, "hash"},
		{0},
	};

	trust->authority_key = EVP_EC_gen("P-256");
	if (trust->authority_key)
		trust->authority =
			issue(trust, "sentry, for one run", trust->authority_key, extensions);
	return trust->authority != NULL;
}

static bool load_authority(struct trust *trust, const char *path)
{
	AUTO(bio) BIO *input = BIO_new_file(path, "re");
	AUTO(certificate)
	X509 *authority = input ? PEM_read_bio_X509(input, NULL, NULL, NULL) : NULL;

	/* A snapshot may outlast it. */
	if (authority && X509_cmp_current_time(X509_get0_notAfter(authority)) > 0)
		trust->authority_key = PEM_read_bio_PrivateKey(input, NULL, NULL, NULL);
	if (trust->authority_key)
		trust->authority = TAKE(authority);
	ERR_clear_error();
	return trust->authority != NULL;
}

static bool store_authority(const struct trust *trust, const char *path)
{
	unlink(path);

	AUTO(fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	AUTO(bio) BIO *output = fd < 0 ? NULL : BIO_new_fd(fd, BIO_NOCLOSE);

	return output && PEM_write_bio_X509(output, trust->authority) &&
	       PEM_write_bio_PrivateKey(output, trust->authority_key, NULL, NULL, 0, NULL, NULL);
}

/* `path` may be NULL. */
static bool find_authority(struct trust *trust, const char *path)
{
	AUTO(bio) BIO *output = BIO_new(BIO_s_mem());
	char *pem = NULL;

	if (!(path && load_authority(trust, path)) &&
	    (!create_authority(trust) || (path && !store_authority(trust, path))))
		return false;
	trust->server_key = EVP_EC_gen("P-256");
	if (!output || !trust->server_key || !PEM_write_bio_X509(output, trust->authority))
		return false;

	size_t length = BIO_get_mem_data(output, &pem);
	text_append(&trust->added_roots, pem, length);
	return true;
}

/* A client that does not offer what the server speaks is told so by an alert. */
static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_length,
			   const unsigned char *offered, unsigned length, void *context)
{
	const char *known = SSL_get_app_data(tls);
	int found =
		SSL_select_next_proto((unsigned char **)chosen, chosen_length,
				      (const unsigned char *)known, strlen(known), offered, length);

	return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *create_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context)
		return NULL;
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	/* Many close without an alert. That is passed on as it is, for the other side to judge. */
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
					     SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	return context;
}

int trust_init(struct trust *trust, const struct egress_policy *policy, struct error *error)
{
	bool opens_tls = egress_policy_opens_tls(policy);

	if (!opens_tls && policy->ca_files.count == 0)
		return 0;
	/* The host's openssl.cnf could name modules, which a static program cannot load. */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
	trust->as_server = create_context(TLS_server_method());
	trust->as_client = create_context(TLS_client_method());
	if (!trust->as_server || !trust->as_client ||
	    (opens_tls && !find_authority(trust, policy->authority_file)))
		return error_set(error, -ENOMEM, "cannot set up TLS: %s",
				 ERR_peek_error() ? ERR_error_string(ERR_get_error(), NULL)
						  : errno_text(errno));
	SSL_CTX_set_alpn_select_cb(trust->as_server, choose_protocol, NULL);
	SSL_CTX_set_verify(trust->as_client, SSL_VERIFY_PEER, NULL);
	for (size_t i = 0; i < policy->ca_files.count; i++)
		TRY(add_ca_file(trust, "--ca-file", policy->ca_files.items[i], error));
	TRY(read_system_roots(trust, error));
	const struct text *all_roots[] = {&trust->added_roots, &trust->system_roots, NULL};
	if (trust->added_roots.failed || key_store_write(all_roots, &trust->java_roots) < 0)
		return error_set(error, -ENOMEM, "no memory for roots");
	return 0;
}

int trust_init_as_client(struct trust *trust, char *const *ca_files, struct error *error)
{
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
	trust->as_client = create_context(TLS_client_method());
	if (!trust->as_client)
		return error_set(error, -ENOMEM, "cannot set up TLS");
	SSL_CTX_set_verify(trust->as_client, SSL_VERIFY_PEER, NULL);
	for (; *ca_files; ca_files++)
		TRY(add_ca_file(trust, "the registry's authority", *ca_files, error));
	return read_system_roots(trust, error);
}

SSL *trust_pose_as(struct trust *trust, const struct host *host, bool is_http2)
{
	AUTO(text) struct text name = {0};

	text_printf(&name, "%s:%s", host->name[0] ? "DNS" : "IP", host_text(host).text);
	const struct extension extensions[] = {
		{NID_basic_constraints, "critical,CA:FALSE"},
		{NID_key_usage, "critical,digitalSignature"},
		{NID_ext_key_usage, "serverAuth"},
		{NID_authority_key_identifier, "keyid"},
		{NID_subject_alt_name, text_string(&name)},
		{0},
	};
	AUTO(certificate) X509 *leaf = issue(trust, "sentry broker", trust->server_key, extensions);
	AUTO(tls) SSL *tls = SSL_new(trust->as_server);

	if (!leaf || !tls || !SSL_use_certificate(tls, leaf) ||
	    !SSL_use_PrivateKey(tls, trust->server_key) ||
	    !SSL_set_app_data(tls, is_http2 ? HTTP2 : HTTP1 "\x08http/1.0"))
		return NULL;
	SSL_set_accept_state(tls);
	return TAKE(tls);
}

SSL *trust_verify(struct trust *trust, const struct host *host, const struct hello *hello)
{
	const char *offer = !hello->offers_http2  ? HTTP1
			    : hello->offers_http1 ? HTTP2 HTTP1
						  : HTTP2;

	/* Parsing them takes longer than all else in starting a sandbox, so it waits until now. */
	if (!trust->has_system_roots && add_roots(trust->as_client, &trust->system_roots) < 0)
		return NULL;
	trust->has_system_roots = true;

	AUTO(tls) SSL *tls = SSL_new(trust->as_client);
	if (!tls || SSL_set_alpn_protos(tls, (const unsigned char *)offer, strlen(offer)) != 0)
		return NULL;
	X509_VERIFY_PARAM *checks = SSL_get0_param(tls);
	X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
							X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	bool named = host->name[0] ? X509_VERIFY_PARAM_set1_host(checks, host->name, 0) &&
					     SSL_set_tlsext_host_name(tls, host->name)
				   : X509_VERIFY_PARAM_set1_ip_asc(checks, host_text(host).text);
	if (!named)
		return NULL;
	SSL_set_connect_state(tls);
	return TAKE(tls);
}

bool trust_has_chosen_http2(const SSL *tls)
{
	const unsigned char *chosen;
	unsigned length;

	SSL_get0_alpn_selected(tls, &chosen, &length);
	return length == strlen("h2") && memcmp(chosen, "h2", length) == 0;
}
