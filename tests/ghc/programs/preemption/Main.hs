{-# LANGUAGE BangPatterns #-}
-- Loops that only the timer, another thread or an allocation limit can end, although each has an exit of its own.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import qualified Data.ByteString as B
import qualified Data.ByteString.Unsafe as B
import Data.IORef
import Foreign
import System.Mem
import System.Timeout

scramble :: Word -> Word
scramble x = let y = (x `xor` (x `shiftR` 29)) * 0x9e3779b97f4a7c15 in (y `xor` (y `shiftR` 32)) * 0xd6e8feb86659fd93

-- The heap check for the Just is in the loop, which allocates nothing.
{-# NOINLINE search #-}
search :: Word -> Maybe Word
search n
  | hash == 0 = Nothing
  | hash < 3 = Just n
  | otherwise = search (n + 1)
  where
    hash = scramble n

-- Publishes its counter, and polls a flag.
{-# NOINLINE countUntilStopped #-}
countUntilStopped :: Ptr Word -> Ptr Word -> Word -> IO Bool
countUntilStopped !flag !progress !n
  | scramble n == 2 = return False
  | otherwise = do
      poke progress n
      stop <- peek flag
      if stop /= 0 then return True else countUntilStopped flag progress (n + 1)

{-# NOINLINE pollReference #-}
pollReference :: IORef Bool -> Word -> IO Bool
pollReference !reference !n
  | scramble n == 2 = return False
  | otherwise = readIORef reference >>= \stop -> if stop then return True else pollReference reference (n + 1)

-- A loop without a heap check blocks the collector, so the nursery is emptied first.
runInParallel :: IO a -> IO () -> IO a
runInParallel loop other = do
  result <- newEmptyMVar
  performGC
  _ <- forkOn 0 (forkOn 1 other >> loop >>= putMVar result)
  takeMVar result

-- It must not allocate, however long it waits.
{-# NOINLINE waitForProgress #-}
waitForProgress :: Ptr Word -> IO ()
waitForProgress !progress = peek progress >>= \count -> when (count <= 100000) (yield >> waitForProgress progress)

-- GHC boxes each byte. A vectorised loop need not.
{-# NOINLINE sumBytes #-}
sumBytes :: B.ByteString -> Int
sumBytes bytes = go 0 0
  where
    go !i !total
      | i >= B.length bytes = total
      | otherwise = go (i + 1) (total + fromIntegral (B.unsafeIndex bytes i))

-- Its boxes are dead once the function is inlined.
{-# NOINLINE applyRepeatedly #-}
applyRepeatedly :: (Double -> Double) -> Int -> Double -> Double
applyRepeatedly _ 0 !x = x
applyRepeatedly f n !x = applyRepeatedly f (n - 1) (f (f x))

printUnderLimit :: Show a => a -> IO ()
printUnderLimit value = do
  setAllocationCounter 1000000 >> enableAllocationLimit
  result <- try (evaluate value)
  disableAllocationLimit
  putStrLn (either (\AllocationLimitExceeded -> "allocation limit exceeded") show result)

main :: IO ()
main = do
  timeout 20000 (evaluate (search 1)) >>= print
  with 0 $ \flag -> with 0 $ \progress ->
    runInParallel (countUntilStopped flag progress 0) (waitForProgress progress >> poke flag 1) >>= print
  reference <- newIORef False
  runInParallel (pollReference reference 0) (replicateM_ 20000 yield >> writeIORef reference True) >>= print
  bytes <- evaluate (B.replicate 1000000 3)
  printUnderLimit (sumBytes bytes)
  printUnderLimit (sumBytes (B.take 1000 bytes))
  printUnderLimit (applyRepeatedly (+ 1) 1000000 0)
