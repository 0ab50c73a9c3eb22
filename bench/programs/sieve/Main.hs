-- Integer loops over unboxed arrays: a sieve of primes, and the longest Collatz chain.
module Main (main) where

import Control.Monad (forM_, when)
import Data.Array.ST
import Data.Array.Unboxed
import Data.Bits (shiftR)
import Data.List (foldl')

primality :: Int -> UArray Int Bool
primality limit = runSTUArray $ do
  flags <- newArray (2, limit) True
  forM_ (takeWhile (\n -> n * n <= limit) [2 ..]) $ \n -> do
    prime <- readArray flags n
    when prime $ forM_ [n * n, n * n + n .. limit] $ \multiple -> writeArray flags multiple False
  pure flags

chainLength :: Int -> Int
chainLength = go 1
  where
    go steps 1 = steps
    go steps n = go (steps + 1) (if even n then n `shiftR` 1 else 3 * n + 1)

main :: IO ()
main = do
  print (sum [n | (n, True) <- assocs (primality 30000000)])
  print (foldl' (\best n -> max best (chainLength n)) 0 [1 .. 1000000])
