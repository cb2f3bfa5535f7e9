//! Servers on loopback, each a process of its own.

use std::fs;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Stops when it is dropped.
pub struct Server {
    pub address: SocketAddr,
    pub folder: PathBuf,
    process: Child,
}

impl Server {
    /// `command` is given a free address and an empty folder.
    fn start(command: impl FnOnce(SocketAddr, &PathBuf) -> Command) -> Server {
        let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).unwrap();
        let folder = std::env::temp_dir().join(format!("gmp-clients-{}", std::process::id()));
        fs::create_dir(&folder).unwrap();
        let mut command = command(address, &folder);
        let process = command.current_dir(&folder).stdout(Stdio::null()).spawn();
        let process = process.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let mut server = Server { address, folder, process };
        while TcpStream::connect(address).is_err() {
            assert_eq!(server.process.try_wait().unwrap(), None, "{command:?} has ended");
            std::thread::sleep(Duration::from_millis(10));
        }
        server
    }

    pub fn redis() -> Server {
        Server::start(|address, _| {
            let mut command = Command::new("redis-server");
            command.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""]);
            command.args(["--maxclients", "12000", "--tcp-backlog", "4096"]);
            command
        })
    }

    /// Answers each request with its path. With `tls`, its certificate is `cert.pem` in its folder.
    pub fn nginx(tls: bool) -> Server {
        Server::start(|address, folder| {
            let made = Command::new("openssl")
                .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split(' '))
                .args(
                    "-keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
                        .split(' '),
                )
                .args(["-addext", "basicConstraints=critical,CA:FALSE"])
                .current_dir(folder)
                .output();
            assert!(made.expect("cannot start openssl").status.success());
            let ssl = if tls { "ssl" } else { "" };
            let config = format!(
                "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 16000; }}
                 http {{ access_log off; keepalive_timeout 300s; client_header_timeout 300s;
                     client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
                     server {{ listen {address} {ssl} backlog=4096; ssl_certificate cert.pem; ssl_certificate_key key.pem;
                         return 200 $uri; }} }}"
            );
            fs::write(folder.join("nginx.conf"), config).unwrap();
            let mut command = Command::new("/usr/sbin/nginx");
            command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder);
            command
        })
    }

    /// This program again, as tungstenite's own server.
    pub fn websockets() -> Server {
        Server::start(|address, _| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args(["serve", &address.to_string()]);
            command
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process
            .kill()
            .and_then(|()| self.process.wait())
            .and_then(|_| fs::remove_dir_all(&self.folder))
            .unwrap();
    }
}
