-- A chain of blocked threads, whose length is the input. A number is passed along it twice.
import Control.Concurrent
import Control.Monad
default (Int, Double)

relay :: MVar Int -> Int -> IO (MVar Int)
relay input number = do
  output <- newEmptyMVar
  forkIO $ replicateM_ 2 $ do
    total <- takeMVar input
    putMVar output $! total + number
  return output

main = do
  count <- readLn
  start <- newEmptyMVar
  end <- foldM relay start [1 .. count]
  forM_ [0, 1000] $ \first -> do
    putMVar start first
    takeMVar end >>= print
