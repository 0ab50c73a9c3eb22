{-# LANGUAGE ExistentialQuantification #-}
{-# OPTIONS_GHC -fno-full-laziness #-}

-- | Usage: arrays SECONDS SIZE...  For each kernel and size it prints the name, the size, a checksum of the first
-- call's result, and the nanoseconds of one call in the fastest of several batches.
module Main (main) where

import Control.Exception (evaluate)
import Control.Monad (forM_, replicateM, when)
import Data.Array.IO (IOUArray, getElems, newListArray)
import Data.Array.Unboxed (listArray)
import qualified Data.ByteString as B
import Data.Primitive.PrimArray (primArrayFromList, primArrayToList)
import qualified Data.Text as T
import qualified Data.Vector.Storable as S
import qualified Data.Vector.Unboxed as U
import Foreign
import GHC.Clock (getMonotonicTime)
import HeldOut
import Kernels
import System.Environment (getArgs)

-- | A call, and how to read its result as numbers.
data Case = forall r e. Real e => Case (IO r) (r -> IO [e])

input :: Num a => Int -> Int -> [a]
input seed n = [fromIntegral ((i * 7919 + seed * 13) `mod` 251) | i <- [1 .. n]]

{-# NOINLINE call #-}
call :: Real e => (a -> r) -> (r -> [e]) -> a -> IO Case
call f numbers x = x `seq` pure (Case (pure () >>= \() -> evaluate (f x)) (pure . numbers))

{-# NOINLINE call2 #-}
call2 :: Real e => (a -> b -> r) -> (r -> [e]) -> a -> b -> IO Case
call2 f numbers x y = x `seq` y `seq` pure (Case (pure () >>= \() -> evaluate (f x y)) (pure . numbers))

cases :: Int -> [(String, IO Case)]
cases n =
  [ ("dot", call2 dot pure (unboxed 1) (unboxed 2)),
    ("zipDoubles", call2 zipDoubles U.toList (unboxed 1) (unboxed 2)),
    ("largest", call largest pure (unboxed 1)),
    ("squares", call squares S.toList (S.fromList (input 1 n))),
    ("bump", U.thaw (unboxed 1) >>= \v -> pure (Case (bump v) (\() -> U.toList <$> U.freeze v))),
    ( "saxpy",
      do
        xs <- evaluate (listArray (0, n - 1) (input 1 n))
        ys <- newListArray (0, n - 1) (input 2 n) :: IO (IOUArray Int Float)
        pure (Case (saxpy 0.5 xs ys) (\() -> getElems ys))
    ),
    ("scramble", call scramble primArrayToList (primArrayFromList (input 1 n))),
    ("upper", call upper B.unpack (B.pack (input 1 n))),
    ("spaces", call spaces pure (T.pack (map toEnum (input 1 n)))),
    ( "smooth",
      do
        from <- newArray (input 1 n)
        to <- callocArray n
        pure (Case (smooth to from n) (\() -> peekArray n to))
    ),
    ("distance", call2 distance pure (unboxed 1) (unboxed 2)),
    ("changes", call changes U.toList (unboxed 1)),
    ("blend", call2 blend S.toList (S.fromList (input 1 n)) (S.fromList (input 2 n))),
    ("brighten", call brighten S.toList (S.fromList (input 1 n))),
    ("digits", call digits pure (B.pack (input 1 n))),
    ("norm", call norm pure (primArrayFromList (input 1 n))),
    ("fold", newListArray (0, n - 1) (input 1 n) >>= \a -> pure (Case (fold a) (\() -> getElems a))),
    ("control", call control (maybe [-1] pure) (B.pack (input 1 (n - 1) ++ [255]))),
    ( "mask",
      do
        from <- newArray (input 1 n)
        to <- callocArray n
        pure (Case (mask 77 to from n) (\() -> peekArray n to))
    )
  ]
  where
    unboxed :: (U.Unbox a, Num a) => Int -> U.Vector a
    unboxed seed = U.fromList (input seed n)

batch :: IO r -> Int -> IO Double
batch action count = do
  start <- getMonotonicTime
  let go i = when (i > (0 :: Int)) (action >> go (i - 1))
  go count
  subtract start <$> getMonotonicTime

measure :: Double -> IO r -> Int -> IO Double
measure seconds action count = do
  taken <- batch action count
  if taken < seconds / 10
    then measure seconds action (count * 2)
    else (\times -> minimum times / fromIntegral count) <$> replicateM 5 (batch action count)

main :: IO ()
main = do
  seconds : sizes <- getArgs
  forM_ sizes $ \size -> forM_ (cases (read size)) $ \(name, prepare) -> do
    Case action numbers <- prepare
    result <- action >>= numbers
    checksum <- evaluate (sum (zipWith (\i x -> i * truncate (toRational x * 16)) [1 ..] result) :: Int64)
    time <- measure (read seconds) action 1
    putStrLn (unwords [name, size, show checksum, show (time * 1e9)])
