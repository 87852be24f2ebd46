#include "host/view/system_view.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path_text.h"
#include "host/state/listing.h"

static const char *const system_directories[] = {
	"/bin", "/etc", "/lib",	 "/lib32",     "/lib64",	"/libx32",
	"/opt", "/usr", "/sbin", "/nix/store", "/var/lib/dpkg",
};

/* Debian builds or installs parts of these programs outside /usr. */
static const char *const installed_in_var[] = {"/var/lib/gems", "/var/lib/ghc",
					       "/var/lib/ghostscript", "/var/lib/texmf"};

/*
 * What programs need of /etc. It is a list of what to show, because much that any user may read
 * there holds a token or tells of the host: npmrc, pip.conf, gitconfig, environment, machine-id.
 */
static const char *const harmless_etc[] = {
	/* The loader and the C library. */
	"alternatives",
	"ld.so.cache",
	"ld.so.conf",
	"ld.so.conf.d",
	"ld-musl-*",
	"passwd",
	"group",
	"nsswitch.conf",
	"gai.conf",
	"ethertypes",
	"netconfig",
	"protocols",
	"services",
	"rpc",
	"localtime",
	"timezone",
	"locale.alias",
	/* Which system this is. */
	"os-release",
	"*_version",
	"*-release",
	/* Trusted certificates. */
	"ssl",
	"pki",
	"ca-certificates",
	"ca-certificates.conf",
	"crypto-policies",
	/* Shells, terminals and editors. */
	"profile",
	"bash.bashrc",
	"bashrc",
	"shells",
	"inputrc",
	"terminfo",
	"vim",
	"emacs",
	/* Languages and tools. */
	"python3*",
	"matplotlibrc",
	"ocamlfind.conf",
	"perl",
	"java*",
	"R",
	"php",
	"mono",
	"fpc*.cfg",
	"gnucobol",
	"gdb",
	"dpkg",
	"iproute2",
	"fonts",
	"chromium.d",
	"groff",
	"manpath.config",
	"texmf",
	"ghostscript",
	"papersize",
	"ImageMagick-*",
	"sgml",
	"xml",
	"xattr.conf",
	"mke2fs.conf",
	"magic",
	"magic.mime",
	"mime.types",
	NULL,
};

/* The rest of these holds a site's passwords and tokens. */
static const char *const harmless_of_maven[] = {"m2.conf", "logging", NULL};
static const char *const harmless_of_chromium[] = {"master_preferences", "initial_preferences",
						   NULL};

/*
 * These hold private keys beside the trusted certificates, and not always under a mode that
 * protects them. So here too only what is listed is shown.
 */
static const char *const key_directories[] = {"/etc/ssl", "/etc/pki", "/etc/pki/tls"};
static const char *const harmless_beside_keys[] = {
	"certs",     "cert.pem",     "ca-bundle.pem", "ca-trust",  "trust",
	"tls",	     "java",	     "rpm-gpg",	      "misc",	   "ct_log_list.cnf",
	"openssl.d", "openssl*.cnf", "fips*.cnf",     "engines.d", "engdef.d",
};

#define SYSTEM_REASON "the host's system"
#define SHARED_DIRECTORY (S_ISVTX | 0777)

static const struct view_entry host_names[] = {
	{VIEW_TEXT, "/etc/hostname", "sentry\n"},
	{VIEW_TEXT, "/etc/hosts",
	 "127.0.0.1\tlocalhost\n127.0.1.1\tsentry\n::1\tlocalhost ip6-localhost ip6-loopback\n"},
};

static const struct view_entry skeleton[] = {
	{VIEW_TMPFS, "/", .mode = 0755},
	{VIEW_SYMLINK, "/etc/mtab", "../proc/self/mounts"},
	{VIEW_DIRECTORY, "/mnt", .mode = 0755},
	{VIEW_DIRECTORY, "/run/lock", .mode = SHARED_DIRECTORY},
	{VIEW_DIRECTORY, "/var/cache", .mode = 0755},
	{VIEW_SYMLINK, "/var/lock", "../run/lock"},
	{VIEW_DIRECTORY, "/var/log", .mode = 0755},
	{VIEW_SYMLINK, "/var/run", "../run"},
	{VIEW_DIRECTORY, "/var/tmp", .mode = SHARED_DIRECTORY},
};

static const struct view_entry fresh[] = {
	{VIEW_DEV, "/dev"},
	{VIEW_PROC, "/proc"},
	{VIEW_SYS, "/sys"},
	{VIEW_CGROUP, "/sys/fs/cgroup"},
};

/* A link into another system directory, as /bin is on most hosts, stays a link. */
static void add_system_directory(struct sandbox_spec *spec, const char *path)
{
	struct view_entry entry = {.target = (char *)path, .reason = SYSTEM_REASON};
	AUTO(string) char *resolved = realpath(path, NULL);
	char link[PATH_MAX] = "";
	struct stat status;

	if (!resolved || stat(resolved, &status) < 0 || !S_ISDIR(status.st_mode))
		return;
	if (path_is_within(resolved, "/usr") && readlink(path, link, sizeof(link) - 1) > 0) {
		entry.kind = VIEW_SYMLINK;
		entry.source = link;
	} else {
		entry.kind = VIEW_COPY_ON_WRITE;
		entry.source = resolved;
		entry.is_directory = true;
		entry.public_only = true;
		entry.only_names = strcmp(path, "/etc") == 0 ? harmless_etc : NULL;
	}
	spec_add_view(spec, &entry);
}

bool system_view_add_part(struct sandbox_spec *spec, const char *path, const char *const *names)
{
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode) || !(status.st_mode & S_IXOTH))
		return false;
	spec_add_view(spec, &(struct view_entry){VIEW_COPY_ON_WRITE, (char *)path, (char *)path,
						 .is_directory = true, .public_only = true,
						 .only_names = names, .reason = SYSTEM_REASON});
	return true;
}

static void add_host_names(struct sandbox_spec *spec)
{
	for (size_t i = 0; i < ARRAY_SIZE(host_names); i++)
		spec_add_view(spec, &host_names[i]);
}

void system_view_add_image(struct sandbox_spec *spec, const char *name, int image)
{
	spec_add_view(spec, &(struct view_entry){VIEW_IMAGE, "/", (char *)name, .reason = "--image",
						 .image = image});
	add_host_names(spec);
}

void system_view_add_host(struct sandbox_spec *spec)
{
	add_host_names(spec);
	for (size_t i = 0; i < ARRAY_SIZE(skeleton); i++)
		spec_add_view(spec, &skeleton[i]);
	for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++)
		add_system_directory(spec, system_directories[i]);
	for (size_t i = 0; i < ARRAY_SIZE(installed_in_var); i++)
		system_view_add_part(spec, installed_in_var[i], NULL);
	system_view_add_part(spec, "/etc/maven", harmless_of_maven);
	system_view_add_part(spec, "/etc/chromium", harmless_of_chromium);
}

void system_view_add_fresh(struct sandbox_spec *spec)
{
	/* An image's /tmp may hold files, so it is made only if it is missing. */
	bool has_image = spec->view_count > 0 && spec->view[0].kind == VIEW_IMAGE;

	for (size_t i = 0; i < ARRAY_SIZE(fresh); i++)
		spec_add_view(spec, &fresh[i]);
	spec_add_view(spec, &(struct view_entry){has_image ? VIEW_DIRECTORY : VIEW_TMPFS, "/tmp",
						 .mode = SHARED_DIRECTORY});
}

static bool is_harmless_beside_keys(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(harmless_beside_keys); i++) {
		if (fnmatch(harmless_beside_keys[i], name, 0) == 0)
			return true;
	}
	return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

void system_view_list_private(struct string_list *paths)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_directories); i++) {
		AUTO(listing) DIR *directory = opendir(key_directories[i]);

		if (!directory)
			continue;
		/* What a symlink leads to is shown or not by its own path. */
		for (const struct dirent *entry; (entry = readdir(directory));) {
			if (entry->d_type != DT_LNK && !is_harmless_beside_keys(entry->d_name))
				string_list_add(paths,
						path_normalized(key_directories[i], entry->d_name));
		}
	}
}

bool system_view_overlaps(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++) {
		const char *directory = system_directories[i];

		if (path_is_within(path, directory) || path_is_within(directory, path))
			return true;
	}
	return false;
}

bool system_view_holds_system_directory(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(system_directories); i++) {
		if (path_is_within(system_directories[i], path))
			return true;
	}
	return false;
}

bool system_view_belongs_to_kernel(const char *path)
{
	return path_is_within(path, "/proc") || path_is_within(path, "/sys") ||
	       (path_is_within(path, "/dev") && !path_is_within(path, "/dev/shm"));
}
