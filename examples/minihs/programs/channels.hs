-- A sieve made of threads, workers that share a lock, and a deadlock.
import Control.Concurrent (MVar, forkIO, newEmptyMVar, newMVar, putMVar, readMVar, takeMVar, threadDelay, yield)
import Control.Exception
import Control.Monad
default (Int, Double)

sift :: MVar Int -> Int -> IO (MVar Int)
sift input _ = do
  prime <- takeMVar input
  putStr (show prime ++ " ")
  output <- newEmptyMVar
  forkIO $ forever $ do
    n <- takeMVar input
    when (n `mod` prime /= 0) (putMVar output n)
  return output

main = do
  count <- readLn
  numbers <- newEmptyMVar
  forkIO (mapM_ (putMVar numbers) [2 ..])
  foldM sift numbers [1 .. count]
  putStrLn ""

  counter <- newMVar 0
  finished <- forM [1 .. 4] $ \worker -> do
    done <- newEmptyMVar
    forkIO $ flip finally (putMVar done ()) $ replicateM_ count $ do
      total <- takeMVar counter
      if even worker then yield else threadDelay 10
      putMVar counter (total + worker)
    return done
  mapM_ takeMVar finished
  readMVar counter >>= print

  (newEmptyMVar >>= takeMVar) `catch` \e -> print (e :: BlockedIndefinitelyOnMVar)
