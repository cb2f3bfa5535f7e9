//! The same server three times. Each runs a round to warm up, and calls `count` around a second.

macro_rules! server {
    ($module:ident, $runtime:ident, $start:expr) => {
        pub mod $module {
            use ::$runtime::io::{AsyncReadExt, AsyncWriteExt};
            use ::$runtime::net::{TcpSocket, TcpStream};
            use std::net::SocketAddr;

            async fn echo(mut stream: TcpStream) {
                let byte = stream.read_u8().await.unwrap();
                stream.write_u8(byte).await.unwrap();
            }

            async fn client(server: SocketAddr, requests: usize) {
                for _ in 0..requests {
                    let mut stream = TcpStream::connect(server).await.unwrap();
                    stream.write_u8(7).await.unwrap();
                    assert_eq!(stream.read_u8().await.unwrap(), 7);
                    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
                }
            }

            pub fn serve(procs: usize, clients: usize, count: &dyn Fn(bool)) {
                let mut builder = ::$runtime::runtime::Builder::new_multi_thread();
                builder.worker_threads(procs).enable_all().build().unwrap().block_on(async {
                    for counted in [false, true] {
                        let socket = TcpSocket::new_v4().unwrap();
                        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
                        let listener = socket.listen(4096).unwrap();
                        let (server, share) = (listener.local_addr().unwrap(), crate::REQUESTS / clients);
                        count(counted);
                        let clients: Vec<_> = (0..clients).map(|_| $start(client(server, share))).collect();
                        for _ in 0..crate::REQUESTS {
                            drop($start(echo(listener.accept().await.unwrap().0)));
                        }
                        for client in clients {
                            client.await.unwrap();
                        }
                    }
                    count(false);
                });
            }
        }
    };
}

server!(tokio, tokio, ::tokio::spawn);
server!(gmp, gmp, ::gmp::spawn);
server!(goroutines, gmp, |future| ::gmp::go(|| ::gmp::Wait::wait(future)));
