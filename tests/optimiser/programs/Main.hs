{-# LANGUAGE BangPatterns, MagicHash, UnboxedSums #-}
{-# OPTIONS_GHC -fno-liberate-case -fno-spec-constr #-}
-- Loops and recursions that the optimiser rewrites, under collections, threads and interruptions.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import GHC.Exts
import Library
import System.Mem
import System.Timeout

tak :: Int -> Int -> Int -> Int
tak x y z = if y < x then tak (tak (x - 1) y z) (tak (y - 1) z x) (tak (z - 1) x y) else z

-- Its frames span many chunks of stack.
depth :: Int -> Double
depth 0 = 0
depth n = 0.5 + depth (n - 1)

data Tree = Leaf | Node Tree !Int Tree

buildTree :: Int -> Tree
buildTree 0 = Leaf
buildTree n = Node (buildTree (n - 1)) n (buildTree (n - 1))

sumTree :: Tree -> Int
sumTree Leaf = 1
sumTree (Node left n right) = sumTree left + n * sumTree right

-- An unknown function, which is one of two known ones, a partial application or a thunk.
sample :: (Double -> Double) -> Double -> Double
sample f x = f x + f (x + 1) * f (x + 2) - f (x + 3)
{-# NOINLINE sample #-}

samples :: Double -> Double
samples k = sample (\x -> x * k) k + sample (\x -> sample (noinline (+) x) k) 1 + sample (noinline id sqrt) k

table :: [Int]
table = scanl (+) 0 [1 .. 2000]
{-# NOINLINE table #-}

limit :: Int
limit = length table
{-# NOINLINE limit #-}

-- It evaluates a CAF and thunks that are unevaluated, under evaluation by another thread, or updated.
foldList :: Int -> [Int] -> Int
foldList !total [] = total
foldList !total (x : xs) = foldList (if odd x then (total * 3 + x) `mod` limit else total + 1) xs

-- It allocates only boxes that the optimiser can eliminate.
spin :: (Double -> Double) -> Double -> Double
spin f !x = if x < 0 then x else spin f (f (f x))
{-# NOINLINE spin #-}

-- GHC passes a Float# in the register where the callee, or the caller, expects a Double#.
type Real# = (# Float# | Double# #)

alternate :: Int -> Real# -> Real#
alternate 0 real = real
alternate n (# f | #) = case alternate (n - 1) (# | float2Double# f +## 1.0## #) of
  (# g | #) -> (# | float2Double# g *## 2.0## #)
  (# | d #) -> (# double2Float# d | #)
alternate n (# | d #) = alternate (n - 1) (# double2Float# (d +## 0.5##) | #)

alternated :: Int -> Double
alternated n = case alternate n (# 1.0# | #) of
  (# f | #) -> D# (float2Double# f)
  (# | d #) -> D# d

main :: IO ()
main = do
  library
  print (tak 18 12 6, depth 200000)
  print (map alternated [0 .. 9])
  let tree = buildTree 14
  print (sumTree tree) >> performGC >> print (sumTree tree)
  print (sum (map samples [1 .. 20000]))

  let shared = map (\n -> tak (n `mod` 11) 4 2) [1 .. 100000]
  results <- forM [1 .. 4] $ \start -> do
    result <- newEmptyMVar
    _ <- forkIO (putMVar result $! foldList (foldList start table) shared)
    return result
  mapM takeMVar results >>= print

  -- An interrupted evaluation is frozen with its frames, and resumed.
  let slow = sumTree (buildTree 21)
      retryEvaluation = timeout 2000 (evaluate slow) >>= maybe retryEvaluation return
  retryEvaluation >>= print
  timeout 20000 (evaluate (spin (\x -> x + 1) 0)) >>= print
