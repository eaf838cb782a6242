use std::os::unix::fs::PermissionsExt;

use super::*;

fn job(words: &[&str], folder: &Path) -> Job {
    Job::new(
        words,
        folder,
        [("PATH".to_owned(), std::env::var("PATH").unwrap())].into(),
    )
}

fn printed(job: &Job) -> String {
    String::from_utf8(block_on(job.output(10_000)).unwrap().stdout).unwrap()
}

#[test]
fn a_program_is_looked_for_on_the_childs_path_and_from_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    for (name, mode) in [("plain", 0o644), ("bin", 0o755)] {
        std::fs::create_dir(folder.path().join(name)).unwrap();
        // A file that this process wrote may still be open in another test's child, and then cannot be executed.
        printed(&job(
            &["sh", "-c", "printf '#!/bin/sh\\necho $0' > $0/greet", name],
            folder.path(),
        ));
        std::fs::set_permissions(
            folder.path().join(name).join("greet"),
            PermissionsExt::from_mode(mode),
        )
        .unwrap();
    }
    let on = |path: &str| {
        Job::new(
            ["greet"],
            folder.path(),
            [("PATH".to_owned(), path.to_owned())].into(),
        )
    };
    let failure = |job: Job| block_on(job.output(0)).err().map(|error| error.kind());
    assert_eq!(printed(&on("missing:plain:bin")), "bin/greet\n");
    assert_eq!(
        printed(&job(&["./bin/greet"], folder.path())),
        "./bin/greet\n"
    );
    assert_eq!(
        failure(on("plain:missing")),
        Some(io::ErrorKind::PermissionDenied)
    );
    assert_eq!(failure(on("missing")), Some(io::ErrorKind::NotFound));
    assert_eq!(
        failure(job(&["true"], &folder.path().join("missing"))),
        Some(io::ErrorKind::NotFound)
    );
    assert_eq!(
        failure(job(&["echo", "a\0b"], folder.path())),
        Some(io::ErrorKind::InvalidInput)
    );
}

#[test]
fn a_child_starts_with_no_signal_blocked_or_ignored() {
    for (name, code) in [("PIPE", 141), ("TERM", 143)] {
        let job = job(&["sh", "-c", &format!("kill -s {name} $$")], Path::new("/"));
        assert_eq!(
            block_on(job.output(0)).unwrap().ending,
            Ending::Exited(code)
        );
    }
}

#[test]
fn children_of_many_threads_each_get_their_own_input_and_status() {
    std::thread::scope(|scope| {
        for code in 0..8 {
            scope.spawn(move || {
                let job = Job {
                    input: format!("exit {code}").into(),
                    ..job(&["sh"], Path::new("/"))
                };
                (0..25).for_each(|_| {
                    assert_eq!(
                        block_on(job.output(0)).unwrap().ending,
                        Ending::Exited(code)
                    )
                });
            });
        }
    });
}

#[test]
fn a_child_that_is_dropped_is_ended_and_leaves_no_zombie() {
    let id = block_on(async {
        job(&["sleep", "600"], Path::new("/"))
            .start()
            .map(|running| running.child.id)
    })
    .unwrap();
    let is_gone = |_| {
        std::thread::sleep(Duration::from_millis(5));
        rustix::process::test_kill_process(id).is_err()
    };
    assert!((0..12_000).any(is_gone));
}
