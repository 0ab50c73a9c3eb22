module Main (main) where

import Control.Monad (forM_)
import qualified Data.ByteString as B
import Data.List (foldl')
import qualified Data.Vector.Storable as S
import qualified Data.Vector.Storable.Mutable as SM
import qualified Data.Vector.Unboxed as U
import Loops

numbers :: Num a => Int -> Int -> [a]
numbers seed n = [fromIntegral ((i * 7919 + seed * 13) `mod` (251 + seed) - 100) | i <- [1 .. n]]

digest :: Show a => a -> IO ()
digest = print . foldl' (\hash c -> hash * 31 + fromEnum c) 0 . show

main :: IO ()
main = forM_ [(0, 0), (1, 5), (24, 24), (25, 26), (100, 61), (1000, 1000), (40000, 40001)] $ \(m, n) -> do
  let storable f = f (S.fromList (numbers 1 m)) (S.fromList (numbers 2 n))
  digest (products (S.fromList (numbers 1 m)) (S.fromList (numbers 2 n)))
  digest (larger (S.fromList (numbers 1 m)) (S.fromList (numbers 2 n)))
  digest (storable dot)
  digest [apart (S.replicate m 1) (S.generate n (\i -> if i == equal then 1 else 2)) | equal <- [-1, 0, m - 1, m]]
  digest (mismatches (B.pack (numbers 1 m)) (B.pack (numbers 1 (n `div` 2) ++ numbers 2 n)))
  digest (saturated (U.fromList (numbers 1 m)) (U.fromList (numbers 2 n)))
  digest (lastDigits (U.fromList (numbers 1 m)))
  digest (steps (U.fromList (numbers 1 m)))
  digest (floors (U.generate m (\i -> if i `mod` 700 == 699 then 2 ^^ (i `div` 700 + 29) else (500 - fromIntegral i) / 8)))
  doubles <- S.thaw (S.fromList (numbers 1 m))
  scale (sum (numbers 2 n)) doubles
  S.freeze doubles >>= digest
  forM_ [(0, 1), (1, 0), (3, 0), (0, m + 3)] $ \(to, from) -> do
    buffer <- S.thaw (S.fromList (numbers 3 (2 * m + 3)))
    S.unsafeFreeze (SM.slice from m buffer) >>= shifted (SM.slice to m buffer)
    S.freeze buffer >>= digest
