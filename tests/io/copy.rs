//! Copies through small and awkward buffers.

use gmp::Wait;
use gmp::io::{self, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter, duplex};

use crate::support::promptly;

#[gmp::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_byte_survives_any_mix_of_buffer_sizes() {
    const SIZES: [usize; 3] = [1, 7, 64];
    let sent: Vec<u8> = (0..=250).cycle().take(1000).collect();
    for (pipe, buffer) in SIZES.into_iter().flat_map(|pipe| SIZES.map(|buffer| (pipe, buffer))) {
        let ((client, mut near), (mut far, server)) = (duplex(pipe), duplex(pipe + 2));
        let proxy = gmp::spawn(async move {
            io::copy_bidirectional_with_sizes(&mut near, &mut far, buffer, buffer + 1).await
        });
        let echo = gmp::go(move || {
            let (reader, writer) = io::split(server);
            let mut reader = BufReader::with_capacity(buffer, reader);
            io::copy_buf(&mut reader, &mut BufWriter::with_capacity(pipe, writer)).wait()
        });

        let ((mut reader, mut writer), mut echoed) = (io::split(client), Vec::new());
        let send = async {
            writer.write_all(&sent).await?;
            writer.shutdown().await
        };
        promptly(futures::future::try_join(send, reader.read_to_end(&mut echoed))).await.unwrap();
        assert_eq!(echoed, sent);
        assert_eq!((proxy.await.unwrap().unwrap(), echo.await.unwrap().unwrap()), ((1000, 1000), 1000));
    }
}

#[gmp::test]
async fn a_direction_that_is_always_ready_does_not_starve_the_other() {
    for flood_is_first in [true, false] {
        let (out, mut seen) = duplex(8);
        let proxy = gmp::spawn(async move {
            let (mut flood, mut quiet) = (io::join(io::repeat(0), out), io::join(&[7][..], io::sink()));
            match flood_is_first {
                true => io::copy_bidirectional(&mut flood, &mut quiet).await,
                false => io::copy_bidirectional(&mut quiet, &mut flood).await,
            }
        });
        assert_eq!(promptly(seen.read_u8()).await.unwrap(), 7);
        proxy.abort();
    }
}
