//! What glibc tells of its own layout.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::{mem, slice};

use gmp_sys::stack::memory;

use super::thread_pointer;

const MISSING: &str = "thread-local blocks need glibc 2.34 or later";
const NOT_FOUND: &str = "glibc's own thread-locals were not found";

/// Functions, sizes and offsets. An `isize` is an offset from the thread pointer.
pub(super) struct Symbols {
    pub(super) allocate_tls: unsafe extern "C" fn(*mut u8) -> *mut u8,
    pub(super) deallocate_tls: unsafe extern "C" fn(*mut u8, bool),
    /// A static program has it only if something in it can register such destructors.
    pub(super) call_tls_dtors: Option<unsafe extern "C" fn()>,
    /// Frees what libc's own thread-locals hold. Only a static program can reach it.
    pub(super) free_thread_resources: Option<unsafe extern "C" fn()>,
    /// glibc's own, even if the program has replaced them.
    pub(super) malloc: unsafe extern "C" fn(usize) -> *mut u8,
    pub(super) free: unsafe extern "C" fn(*mut u8),

    pub(super) static_tls_size: usize,
    pub(super) static_tls_align: usize,
    pub(super) descriptor: isize,
    pub(super) descriptor_size: usize,
    pub(super) tid: isize,
    pub(super) list: isize,
    pub(super) rseq: Option<isize>,
    /// libc's own thread-locals, which are none if they can be freed, and the pointer to the resolver's state.
    pub(super) libc_tls: isize,
    pub(super) libc_tls_size: usize,
    pub(super) resolver: isize,
    /// The TLS module id of the object that holds this crate.
    pub(super) our_module: usize,

    /// The address of the head of the list of threads that run on stacks of the user's.
    pub(super) user_threads: usize,
    pub(super) key_count: libc::pthread_key_t,
    first_key_destructor: usize,
    key_size: usize,
}

/// How glibc describes a field or an array to libthread_db.
#[derive(Clone, Copy)]
#[repr(C)]
struct Field {
    bits: u32,
    count: u32,
    offset: u32,
}

/// What differs between a static program and a dynamic one. These are addresses, for the calling thread.
struct Linkage {
    libc_tls: Range<usize>,
    resolver: usize,
    our_module: usize,
    user_threads: usize,
}

/// A handle to libc, through which the dynamic loader's symbols are found too.
#[cfg(not(target_feature = "crt-static"))]
struct Library(*mut c_void);

#[cfg(not(target_feature = "crt-static"))]
impl Library {
    fn open() -> Result<Library, &'static str> {
        // SAFETY: with `RTLD_NOLOAD` this only looks.
        let handle = unsafe { libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        if handle.is_null() { Err(MISSING) } else { Ok(Library(handle)) }
    }

    fn address(&self, name: &CStr) -> Result<*mut c_void, &'static str> {
        // SAFETY: the handle is open, and the name ends in a nul.
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) };
        if address.is_null() { Err(MISSING) } else { Ok(address) }
    }

    fn linkage(&self) -> Result<Linkage, &'static str> {
        let resolver = self.address(c"__resp")?.addr();
        let libc_tls = Module::holding(self.address(c"__call_tls_dtors")?.addr()).ok_or(MISSING)?.tls;
        if !libc_tls.contains(&resolver) {
            return Err(NOT_FOUND);
        }
        Ok(Linkage {
            libc_tls,
            resolver,
            our_module: Module::holding(Symbols::find as *const () as usize).ok_or(MISSING)?.id,
            user_threads: self.address(c"_rtld_global")?.expose_provenance()
                + self.offset(c"_thread_db_rtld_global__dl_stack_user", 16)?,
        })
    }
}

#[cfg(target_feature = "crt-static")]
struct Library;

#[cfg(target_feature = "crt-static")]
crate::tls::common::linked![
    "_dl_allocate_tls",
    "_dl_deallocate_tls",
    "_dl_get_tls_static_info",
    "_dl_stack_user",
    "__call_tls_dtors",
    "__libc_thread_freeres",
    "__pthread_keys",
    "__rseq_offset",
    "_thread_db___pthread_keys",
    "_thread_db_pthread_key_struct_destr",
    "_thread_db_pthread_list",
    "_thread_db_pthread_tid",
    "_thread_db_sizeof_pthread",
    "malloc",
    "free",
];

#[cfg(target_feature = "crt-static")]
impl Library {
    fn open() -> Result<Library, &'static str> {
        linked(c"__libc_thread_freeres").map(|_| Library).ok_or(MISSING)
    }

    fn address(&self, name: &CStr) -> Result<*mut c_void, &'static str> {
        linked(name).ok_or(MISSING)
    }

    /// libc's thread-locals lie among the program's. The resolver's is known by what it holds.
    fn linkage(&self) -> Result<Linkage, &'static str> {
        unsafe extern "C" {
            safe fn __res_state() -> usize;
        }
        let Module { id, tls } = Module::holding(Symbols::find as *const () as usize).ok_or(MISSING)?;
        let words = (tls.start.next_multiple_of(8)..tls.end - 7).step_by(8);
        // SAFETY: these are the calling thread's own.
        let read = |at| unsafe { std::ptr::with_exposed_provenance::<usize>(at).read_volatile() };
        let [resolver] = words.filter(|&at| read(at) == __res_state()).collect::<Vec<_>>()[..] else {
            return Err(NOT_FOUND);
        };
        let user_threads = self.address(c"_dl_stack_user")?.expose_provenance();
        Ok(Linkage { libc_tls: resolver..resolver, resolver, our_module: id, user_threads })
    }
}

impl Library {
    /// # Safety
    /// The symbol is a constant of type `T`.
    unsafe fn constant<T>(&self, name: &CStr) -> Result<T, &'static str> {
        // SAFETY: the caller's.
        self.address(name).map(|address| unsafe { address.cast::<T>().read() })
    }

    /// # Safety
    /// `F` is a pointer to a function of the symbol's type.
    unsafe fn function<F>(&self, name: &CStr) -> Result<F, &'static str> {
        // SAFETY: the caller's.
        self.address(name).map(|address| unsafe { mem::transmute_copy(&address) })
    }

    /// The offset of a field, if it has the expected size.
    fn offset(&self, name: &CStr, size: usize) -> Result<usize, &'static str> {
        assert!(name.to_bytes().starts_with(b"_thread_db_"));
        // SAFETY: callers name fields, and all of those are described alike.
        let field: Field = unsafe { self.constant(name)? };
        (field.bits as usize == size * 8)
            .then_some(field.offset as usize)
            .ok_or("glibc's structures have changed")
    }
}

impl Symbols {
    pub(super) fn find() -> Result<Symbols, &'static str> {
        let library = Library::open()?;
        let Linkage { libc_tls, resolver, our_module, user_threads } = library.linkage()?;
        let relative = |address: usize| address.wrapping_sub(thread_pointer::get().addr()) as isize;

        // SAFETY: each symbol is given the type that it has had in every glibc that exports it.
        unsafe {
            let (mut static_tls_size, mut static_tls_align) = (0, 0);
            library.function::<unsafe extern "C" fn(&mut usize, &mut usize)>(c"_dl_get_tls_static_info")?(
                &mut static_tls_size,
                &mut static_tls_align,
            );
            if static_tls_align > memory::page_size() {
                return Err("a thread-local is aligned to more than a page");
            }

            let descriptor = relative(libc::pthread_self() as usize);
            let keys: Field = library.constant(c"_thread_db___pthread_keys")?;

            Ok(Symbols {
                allocate_tls: library.function(c"_dl_allocate_tls")?,
                deallocate_tls: library.function(c"_dl_deallocate_tls")?,
                call_tls_dtors: library.function(c"__call_tls_dtors").ok(),
                free_thread_resources: library
                    .function(c"__libc_thread_freeres")
                    .ok()
                    .filter(|_| libc_tls.is_empty()),
                malloc: library.function(c"malloc")?,
                free: library.function(c"free")?,
                static_tls_size,
                static_tls_align,
                descriptor,
                descriptor_size: library.constant::<u32>(c"_thread_db_sizeof_pthread")? as usize,
                tid: descriptor + library.offset(c"_thread_db_pthread_tid", 4)? as isize,
                list: descriptor + library.offset(c"_thread_db_pthread_list", 16)? as isize,
                rseq: library.constant(c"__rseq_offset").ok(),
                libc_tls: relative(libc_tls.start),
                libc_tls_size: libc_tls.len(),
                resolver: relative(resolver),
                our_module,
                user_threads,
                key_count: keys.count,
                first_key_destructor: library.address(c"__pthread_keys")?.expose_provenance()
                    + library.offset(c"_thread_db_pthread_key_struct_destr", 8)?,
                key_size: keys.bits as usize / 8,
            })
        }
    }

    pub(super) fn key_destructor(
        &self,
        key: libc::pthread_key_t,
    ) -> Option<unsafe extern "C" fn(*mut c_void)> {
        assert!(key < self.key_count);
        let address = self.first_key_destructor + key as usize * self.key_size;
        // SAFETY: a nullable function pointer in glibc's table, which glibc too reads without a lock.
        unsafe { std::ptr::with_exposed_provenance::<Option<_>>(address).read_volatile() }
    }
}

/// A loaded object's thread-locals, as the current thread has them.
struct Module {
    id: usize,
    tls: Range<usize>,
}

impl Module {
    /// The object whose code holds `address`.
    fn holding(address: usize) -> Option<Module> {
        type Search = (usize, Option<Module>);

        unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
            // SAFETY: the loader passes a valid description, and the argument that we gave it.
            let (info, (address, found)) = unsafe { (&*info, &mut *search.cast::<Search>()) };
            // SAFETY: that is the object's table of segments.
            let segments = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
            let of_type = |kind| segments.iter().filter(move |segment| segment.p_type == kind);
            let offset = (*address as u64).wrapping_sub(info.dlpi_addr);
            if of_type(libc::PT_LOAD).any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
                *found = of_type(libc::PT_TLS).next().map(|segment| Module {
                    id: info.dlpi_tls_modid,
                    tls: info.dlpi_tls_data.addr()..info.dlpi_tls_data.addr() + segment.p_memsz as usize,
                });
            }
            found.is_some().into()
        }

        let mut search: Search = (address, None);
        // SAFETY: `visit` gets the `Search` it expects.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1
    }
}
