/* An ELF core file: the header, one program header for the notes and one per mapping, then both. */
#include "sentry/signal/core_dump.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/procfs.h>

#include "base/heap.h"
#include "base/zeros.h"
#include "sentry/mm/mm.h"
#include "sentry/ptrace/registers.h"
#include "sentry/signal/core_name.h"
#include "sentry/task.h"
#include "vfs/files/open.h"
#include "vfs/tree/names.h"

#define CHUNK_BYTES (64 * KIB)
#define NOTE_ALIGNMENT 4
#define FREEZE_POLL MILLISECOND

struct dump {
	struct task *task;
	struct file *file;
	uint64_t limit;
	Elf64_Phdr *segments; /* the first is for the notes */
	size_t segment_count;
	struct text notes;
};

static void dump_cleanup(struct dump *dump)
{
	file_cleanup(&dump->file);
	heap_free(dump->segments);
	text_cleanup(&dump->notes);
}

static void append_padded(struct text *text, const void *bytes, size_t size)
{
	text_append(text, bytes, size);
	text_append(text, "\0\0\0", ALIGN_UP(size, NOTE_ALIGNMENT) - size);
}

static void add_note(struct dump *dump, uint32_t type, const void *content, size_t size)
{
	static const char owner[] = "CORE";
	Elf64_Nhdr header = {.n_namesz = sizeof(owner), .n_descsz = size, .n_type = type};

	text_append(&dump->notes, &header, sizeof(header));
	append_padded(&dump->notes, owner, sizeof(owner));
	append_padded(&dump->notes, content, size);
}

static void note_task(struct dump *dump, const struct task *task, int signal)
{
	struct user_regs_struct registers = ptrace_general_registers(task);
	struct elf_prstatus status;

	memset(&status, 0, sizeof(status));
	status.pr_info.si_signo = signal;
	status.pr_cursig = (short)signal;
	status.pr_sigpend = task->signals.pending.set;
	status.pr_sighold = task->signals.blocked;
	status.pr_pid = task_id(task);
	status.pr_ppid = process_parent_id(task->process);
	status.pr_pgrp = process_group_id(task->process, task_pids(task));
	status.pr_sid = process_session_id(task->process, task_pids(task));
	memcpy(status.pr_reg, &registers, sizeof(status.pr_reg));
	add_note(dump, NT_PRSTATUS, &status, sizeof(status));
}

static void note_process(struct dump *dump)
{
	const struct task *task = dump->task;
	struct address_range arguments = task->mm->arguments;
	struct elf_prpsinfo summary;

	memset(&summary, 0, sizeof(summary));
	summary.pr_sname = 'R';
	summary.pr_uid = uid_shown(task_creds(task), task_creds(task)->uid.real);
	summary.pr_gid = gid_shown(task_creds(task), task_creds(task)->gid.real);
	summary.pr_pid = process_id(task->process);
	memcpy(summary.pr_fname, task->process->leader->name, sizeof(summary.pr_fname));

	size_t length = mm_read(task->mm, summary.pr_psargs, arguments.start,
				MIN(arguments.end - arguments.start, ELF_PRARGSZ - 1));

	for (size_t i = 0; i < length; i++) {
		if (summary.pr_psargs[i] == '\0')
			summary.pr_psargs[i] = ' ';
	}
	add_note(dump, NT_PRPSINFO, &summary, sizeof(summary));
	add_note(dump, NT_AUXV, task->mm->auxv, sizeof(task->mm->auxv));
}

/* A count and the page size; then a range and a page offset for each file; then their names. */
static void note_files(struct dump *dump)
{
	AUTO(text) struct text table = {0}, names = {0};
	uint64_t header[] = {0, PAGE_BYTES};

	text_append(&table, header, sizeof(header));
	for (const struct vma *vma = mm_find_from(dump->task->mm, 0); vma; vma = vma_next(vma)) {
		uint64_t row[] = {vma->start, vma->end, vma->offset / PAGE_BYTES};

		if (!vma->file)
			continue;
		header[0]++;
		text_append(&table, row, sizeof(row));
		path_describe(&vma->file->path, &dump->task->caller.fs->root, &names);
		text_append(&names, "", 1);
	}
	text_append(&table, text_string(&names), names.length);
	if (table.failed || names.failed)
		return;
	memcpy(table.data, header, sizeof(header));
	add_note(dump, NT_FILE, table.data, table.length);
}

/* The first task is the one that a debugger selects. Only its vector state can be read here. */
MAY_BLOCK static void gather_notes(struct dump *dump, const siginfo_t *info)
{
	struct fpu_state fpu;

	note_task(dump, dump->task, info->si_signo);
	if (thread_get_fpu(dump->task->thread, &fpu) == 0)
		add_note(dump, NT_PRFPREG, &fpu, FPU_LEGACY_BYTES);
	add_note(dump, NT_SIGINFO, info, sizeof(*info));
	note_process(dump);
	note_files(dump);
	LIST_EACH(task, &dump->task->process->tasks, struct task, process_link) {
		if (task != dump->task && !task->exiting && !task->exited)
			note_task(dump, task, info->si_signo);
	}
}

/* Any of these bits has the whole mapping dumped. */
static unsigned kinds_of(const struct vma *vma)
{
	bool is_code = (vma->prot & PROT_EXEC) && !(vma->prot & PROT_WRITE);

	if (vma->flags & VMA_SHARED)
		return vma->file && vma->file->inode->links > 0 ? DUMP_SHARED_FILES
								: DUMP_SHARED_MEMORY;
	if (!vma->file)
		return DUMP_PRIVATE_MEMORY;
	/* Only the host knows whether it has been written to. */
	return DUMP_PRIVATE_FILES | (is_code ? 0 : DUMP_PRIVATE_MEMORY);
}

static uint64_t bytes_to_dump(const struct vma *vma, unsigned filter)
{
	unsigned kinds = kinds_of(vma);

	if (!(vma->prot & PROT_READ) || (vma->flags & VMA_DONT_DUMP))
		return 0;
	if (kinds & filter)
		return vma->end - vma->start;
	/* The first page identifies a program or a library. */
	return (kinds & DUMP_PRIVATE_FILES) && (filter & DUMP_HEADERS) && vma->offset == 0
		       ? PAGE_BYTES
		       : 0;
}

static int plan_segments(struct dump *dump)
{
	const struct mm *mm = dump->task->mm;
	unsigned filter = dump->task->process->identity.dump_filter;

	dump->segments = heap_alloc_array(1 + mm->vmas.count, sizeof(Elf64_Phdr));
	if (!dump->segments || dump->notes.failed)
		return -ENOMEM;

	uint64_t offset = sizeof(Elf64_Ehdr) + (1 + mm->vmas.count) * sizeof(Elf64_Phdr);

	dump->segments[dump->segment_count++] =
		(Elf64_Phdr){.p_type = PT_NOTE, .p_offset = offset, .p_filesz = dump->notes.length};
	offset = ALIGN_UP(offset + dump->notes.length, PAGE_BYTES);
	/* The header cannot count more. */
	for (const struct vma *vma = mm_find_from(mm, 0); vma && dump->segment_count < PN_XNUM - 1;
	     vma = vma_next(vma)) {
		dump->segments[dump->segment_count++] = (Elf64_Phdr){
			.p_type = PT_LOAD,
			.p_flags = (vma->prot & PROT_READ ? PF_R : 0) |
				   (vma->prot & PROT_WRITE ? PF_W : 0) |
				   (vma->prot & PROT_EXEC ? PF_X : 0),
			.p_offset = offset,
			.p_vaddr = vma->start,
			.p_filesz = bytes_to_dump(vma, filter),
			.p_memsz = vma->end - vma->start,
			.p_align = PAGE_BYTES,
		};
		offset += bytes_to_dump(vma, filter);
	}
	return 0;
}

MAY_BLOCK static int write_at(struct dump *dump, uint64_t offset, void *bytes, size_t size)
{
	struct io io = io_for_buffer(&dump->task->caller, bytes, size);

	if (offset + size > dump->limit)
		return -EFBIG;
	return file_write(dump->file, &io, &(off_t){(off_t)offset}) == (ssize_t)size ? 0 : -EIO;
}

MAY_BLOCK static int write_headers(struct dump *dump)
{
	Elf64_Ehdr header = {
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			    EV_CURRENT},
		.e_type = ET_CORE,
		.e_machine = ptrace_elf_machine(),
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = dump->segment_count,
	};

	TRY(write_at(dump, 0, &header, sizeof(header)));
	TRY(write_at(dump, header.e_phoff, dump->segments,
		     dump->segment_count * sizeof(Elf64_Phdr)));
	return write_at(dump, dump->segments[0].p_offset, dump->notes.data, dump->notes.length);
}

/*
 * Zero pages become holes, except at the end of the segment, which may also be the end of the file.
 */
MAY_BLOCK static int write_segment(struct dump *dump, const Elf64_Phdr *segment, char *chunk)
{
	for (uint64_t done = 0; done < segment->p_filesz; done += CHUNK_BYTES) {
		size_t size = MIN(CHUNK_BYTES, segment->p_filesz - done);
		size_t read = mm_read(dump->task->mm, chunk, segment->p_vaddr + done, size);

		memset(chunk + read, 0, size - read);

		bool zeros = all_zeros(chunk, size);

		if (!zeros || done + size == segment->p_filesz)
			TRY(write_at(dump, segment->p_offset + done, chunk, size));
		fiber_yield();
		if (task_must_exit(dump->task) || segment->p_offset + done > dump->limit)
			return -EINTR;
	}
	return 0;
}

MAY_BLOCK static void write_memory(struct dump *dump)
{
	AUTO(heap) char *chunk = heap_alloc_uninitialized(CHUNK_BYTES);

	for (size_t i = 1; chunk && i < dump->segment_count; i++) {
		if (write_segment(dump, &dump->segments[i], chunk) < 0)
			return;
	}
}

static bool any_in_guest(const struct process *process)
{
	LIST_EACH(task, &process->tasks, struct task, process_link) {
		if (task->in_guest)
			return true;
	}
	return false;
}

/* The other tasks wait in signals_deliver(), with their registers saved, until the process ends. */
MAY_BLOCK static void freeze_others(struct task *dumper)
{
	struct process *process = dumper->process;

	process->signals.dumping = true;
	LIST_EACH(task, &process->tasks, struct task, process_link) {
		if (task != dumper && !task->exiting && !task->exited)
			task_interrupt(task);
	}
	while (any_in_guest(process) && !task_must_exit(dumper)) {
		fiber_set_interrupted(dumper->fiber, false);
		wait_until(clock_now() + FREEZE_POLL);
	}
}

bool core_dump(struct task *task, const siginfo_t *info)
{
	const struct open_request request = {O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR};
	AUTO(dump)
	struct dump dump = {.task = task, .limit = task->process->limits.of[RLIMIT_CORE].rlim_cur};

	if (dump.limit < PAGE_BYTES || !task->process->identity.dumpable)
		return false;

	AUTO(text) struct text name = {0};
	core_name_append(&name, task, info->si_signo);
	if (name.failed)
		return false;
	freeze_others(task);
	/*
	 * Remove any existing file, so that the dump never goes through a link that someone else
	 * has planted.
	 */
	vfs_unlink(&task->caller, NULL, text_string(&name));
	if (vfs_open(&task->caller, NULL, text_string(&name), &request, &dump.file) < 0)
		return false;
	gather_notes(&dump, info);
	if (plan_segments(&dump) < 0)
		return false;
	/* As on Linux, a dump that is cut short still counts. */
	if (write_headers(&dump) == 0)
		write_memory(&dump);
	return true;
}
