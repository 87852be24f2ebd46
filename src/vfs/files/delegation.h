/* See vfs/recall.h, and fd_delegate(). */
#pragma once

#include "base/list.h"

struct file;

/* An open file whose position, locks or closing are in a stub's hands for now. */
struct delegation {
	struct file *file; /* NULL while there is none */
	bool is_sole_use;  /* it relies on there being no other open file on the inode */
	/* Ends it, after bringing the file up to date with what the stub did. That may close it. */
	void (*recall)(struct delegation *delegation);
	/* Only stops the stub from doing more, so it is safe in the middle of any operation. */
	void (*revoke)(struct delegation *delegation);
	struct list table_link, inode_link;
};
